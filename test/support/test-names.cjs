// Makes each name under .test mean this machine, so that a server here can stand for one that is not on loopback.
const dns = require("node:dns");

/** Gives the function that undoes it. */
exports.resolveTestNames = () => {
  const { lookup } = dns;
  dns.lookup = (name, ...rest) => lookup(name.endsWith(".test") ? "127.0.0.1" : name, ...rest);
  return () => {
    dns.lookup = lookup;
  };
};

// Preloaded into a broker.
if (process.env.RESOLVE_TEST_NAMES) exports.resolveTestNames();
