// Preloaded into a broker: each ten-minute limit, on a timer or a socket, runs out after three seconds.
const { Socket } = require("node:net");

const shortened = (ms) => (ms === 600_000 ? 3_000 : ms);
const { setTimeout: startTimer } = globalThis;
const { setTimeout: limitSocket } = Socket.prototype;
globalThis.setTimeout = (callback, ms, ...rest) => startTimer(callback, shortened(ms), ...rest);
Socket.prototype.setTimeout = function (ms, callback) {
  return limitSocket.call(this, shortened(ms), callback);
};
