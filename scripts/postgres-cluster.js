// A throw-away PostgreSQL cluster on loopback, from the installed binaries, for the tests and the benchmark.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

const DEBIAN = "/usr/lib/postgresql";

/** The folder with initdb and pg_ctl, or undefined if PostgreSQL is not installed. */
export function postgresBinaries() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...versions.map((version) => join(DEBIAN, version, "bin")),
  ];
  return folders.find((folder) => existsSync(join(folder, "initdb")));
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** PostgreSQL refuses to run as root, so root runs it as nobody. */
function account() {
  if (process.getuid() !== 0) return {};
  const idOf = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: idOf("-u"), gid: idOf("-g") };
}

/** Gives `url`, `restart(mode)` and `stop()`. It flushes as a production server does. */
export async function startCluster(settings = {}) {
  const bin = postgresBinaries();
  if (!bin) throw new Error("PostgreSQL is not installed");
  const dir = mkdtempSync(join(tmpdir(), "waybill-postgres-"));
  const owner = account();
  if (owner.uid !== undefined) chownSync(dir, owner.uid, owner.gid);
  const run = (program, ...args) =>
    promisify(execFile)(join(bin, program), args, { ...owner, cwd: dir, env: { LC_ALL: "C" } });
  const port = await freePort();
  const all = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "''",
    max_connections: 300,
    ...settings,
  };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const control = (...args) => run("pg_ctl", "--wait", "--pgdata", "data", "--log", "log", ...args);

  await run(
    "initdb",
    "--pgdata",
    "data",
    "--username",
    "waybill",
    "--auth",
    "trust",
    "--encoding",
    "UTF8",
    "--no-sync",
  );
  await control("--options", options.join(" "), "start");
  return {
    url: `postgres://waybill@127.0.0.1:${port}/postgres`,
    /** `immediate` is a crash. */
    restart: (mode = "fast") => control("--mode", mode, "restart"),
    async stop() {
      await control("--mode", "immediate", "stop");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
