// Preloaded into OpenClaw, so that it reaches nothing but this machine whatever its settings say.
const { Socket } = require("node:net");

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = (typeof second === "string" ? second : first?.host) ?? "localhost";
  if (["localhost", "127.0.0.1", "::1"].includes(host)) return connect.apply(this, args);
  process.stderr.write(`loopback only: refused ${host}\n`);
  process.nextTick(() => this.destroy(new Error(`${host} is not loopback`)));
  return this;
};
