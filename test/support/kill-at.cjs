// Preloaded into a broker, which then dies at its KILL_AT-th step after SIGUSR2.
// A step is the moment before or after a commit of the ledger, or, without KILL_AT_LEDGER, before a git process.
const childProcess = require("node:child_process");
const Sqlite = require("better-sqlite3");

let remaining = Number.POSITIVE_INFINITY;
process.on("SIGUSR2", () => {
  remaining = Number(process.env.KILL_AT);
  process.stderr.write("armed\n");
});

function step() {
  if (--remaining === 0) process.kill(process.pid, "SIGKILL");
}

const statement = Object.getPrototypeOf(new Sqlite(":memory:").prepare("select 1"));
const { run } = statement;
statement.run = function (...parameters) {
  if (this.source !== "commit") return run.apply(this, parameters);
  step();
  const result = run.apply(this, parameters);
  step();
  return result;
};

const { spawn } = childProcess;
childProcess.spawn = (...args) => {
  if (!process.env.KILL_AT_LEDGER) step();
  return spawn(...args);
};
