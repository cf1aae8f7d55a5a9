// Hosts that are far away: a TLS server and a real sshd, each behind a link.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { Bench } from "./bench.ts";
import { Link, portOf } from "./link.ts";
import { run } from "./processes.ts";

export { ROUND_TRIP_MS } from "./link.ts";

const SSHD = "/usr/sbin/sshd";
export const lacksSshd = !existsSync(SSHD);
/** The server closes a connection that has been idle for this long. */
export const SERVER_IDLE_MS = 60_000;

/** `ca` is the certificate to trust, and `caFile` holds it. */
export async function distantHost(bench: Bench, handle: RequestListener, link = new Link(bench)) {
  const cwd = bench.folder("certificate");
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem";
  await run(
    "openssl",
    [...request.split(" "), "-subj", "/CN=host", "-addext", "subjectAltName=IP:127.0.0.1"],
    { cwd },
  );
  const caFile = join(cwd, "cert.pem");
  const [key, ca] = [readFileSync(join(cwd, "key.pem")), readFileSync(caFile, "utf8")];
  const server = createTlsServer({ key, cert: ca, keepAliveTimeout: SERVER_IDLE_MS }, handle);
  return { url: `https://127.0.0.1:${await link.to(await portOf(bench, server))}`, ca, caFile };
}

/** Like a forge, it takes git's protocol 2, and reads no start-up file of the user's. */
export async function distantSshHost(bench: Bench, link = new Link(bench)) {
  const cwd = bench.folder("sshd");
  for (const name of ["host", "key"])
    await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", name], { cwd });
  const placeholder = createServer();
  const port = await portOf(bench, placeholder);
  await once(placeholder.close(), "close");
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${cwd}/host`,
    `AuthorizedKeysFile ${cwd}/key.pub`,
    `SetEnv HOME=${cwd}`,
    ...["AcceptEnv GIT_PROTOCOL", "StrictModes no", "PidFile none", "PermitUserRC no", "MaxStartups 100"],
  ];
  writeFileSync(join(cwd, "config"), settings.join("\n"));
  // Run by root, sshd will not start without this folder.
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = spawn(SSHD, ["-D", "-e", "-f", join(cwd, "config")]);
  bench.defer(() => sshd.kill());
  const said = String(await once(sshd.stderr, "data"));
  if (!said.includes("listening")) throw new Error(`sshd did not start: ${said}`);
  sshd.stderr.resume();
  const far = await link.to(port);
  const [keyFile, knownHostsFile] = [join(cwd, "key"), join(cwd, "known_hosts")];
  writeFileSync(knownHostsFile, `[127.0.0.1]:${far} ${readFileSync(join(cwd, "host.pub"))}`);
  return { url: `ssh://${userInfo().username}@127.0.0.1:${far}`, keyFile, knownHostsFile };
}
