import { spawn } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { connect } from "node:tls";
import { onTestFinished } from "vitest";
import { lacks } from "../e2e/setup/support.ts";
import { tempFolder } from "./git.ts";
import { eventually } from "./world.ts";

const CADDY = join(process.env.WAYBILL_CADDY ?? "", "caddy/bin/caddy");

export const lacksCaddy = lacks(
  "Caddy: set WAYBILL_CADDY to what scripts/install-caddy.sh prints",
  existsSync(CADDY),
);

const hostname = "waybill.test";

/** The site is the recipe of docs/console.md. The rest keeps Caddy on loopback, and out of the system's trust store. */
const settings = (port, upstreams) => `{
  admin off
  auto_https disable_redirects
  default_bind 127.0.0.1
  local_certs
  skip_install_trust
  ocsp_stapling off
  servers {
    protocols h1 h2
  }
}
${hostname}:${port} {
  reverse_proxy ${upstreams.join(" ")} {
    lb_policy round_robin
  }
}
`;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function keyServedAt(port) {
  const socket = connect({ host: "127.0.0.1", port, servername: hostname, rejectUnauthorized: false });
  try {
    await once(socket, "secureConnect");
    return hash(
      "sha256",
      socket.getPeerX509Certificate().publicKey.export({ type: "spki", format: "der" }),
      "base64",
    );
  } catch {
    return undefined;
  } finally {
    socket.destroy();
  }
}

/** A real Caddy that ends TLS, with a certificate from its own authority, and takes turns among these brokers. */
export async function startCaddy(brokerUrls) {
  const [dir, port] = [tempFolder(), await freePort()];
  const upstreams = brokerUrls.map((url) => new URL(url).host);
  writeFileSync(join(dir, "Caddyfile"), settings(port, upstreams));
  const child = spawn(CADDY, ["run"], { cwd: dir, env: { HOME: dir }, stdio: "ignore" });
  const exited = once(child, "close");
  onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
  return {
    url: `https://${hostname}:${port}`,
    hostname,
    keySha256: await eventually(() => keyServedAt(port)),
  };
}
