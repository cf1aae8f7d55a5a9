// Preloaded into a broker, which then dies at its KILL_AT-th step after SIGUSR2.
// A step is the moment before or after a commit of the ledger, or, without KILL_AT_LEDGER, before a git process.
const childProcess = require("node:child_process");
const driver = require("@photostructure/sqlite");

let remaining = Number.POSITIVE_INFINITY;
process.on("SIGUSR2", () => {
  remaining = Number(process.env.KILL_AT);
  process.stderr.write("armed\n");
});

function step() {
  if (--remaining === 0) process.kill(process.pid, "SIGKILL");
}

// The driver's methods cannot be replaced in place, so the broker is given a class of its own.
class DatabaseSync extends driver.DatabaseSync {
  prepare(sql) {
    const statement = super.prepare(sql);
    if (sql !== "commit") return statement;
    const commit = statement.run.bind(statement);
    return Object.defineProperty(statement, "run", {
      value() {
        step();
        commit();
        step();
      },
    });
  }
}
require.cache[require.resolve("@photostructure/sqlite")].exports = { ...driver, DatabaseSync };

const { spawn } = childProcess;
childProcess.spawn = (...args) => {
  if (!process.env.KILL_AT_LEDGER) step();
  return spawn(...args);
};
