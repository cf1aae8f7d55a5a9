import { generateKeyPairSync, randomBytes } from "node:crypto";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { approveWhatWaits } from "../../support/effect-worlds.ts";
import { startGitHub } from "../../support/github.ts";
import { privateAuthority, relayTo, startProxy } from "../../support/network.ts";
import { refundEndpoint, SHOP_TOKEN, startShop } from "../../support/targets.ts";
import { codesOf, eventually, makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";

const preload = fileURLToPath(new URL("../../support/test-names.cjs", import.meta.url));

/** `restart` puts the broker behind the proxy, with these settings and secrets. */
async function proxiedWorld(env = {}) {
  const [world, proxy] = [await makeWorld(), await startProxy()];
  async function restart(settings, secrets) {
    for (const [name, secret] of Object.entries(secrets))
      writeFileSync(join(world.home, name), secret, { mode: 0o600 });
    world.configure(settings);
    await world.broker.stop();
    const names = { NODE_OPTIONS: `--require "${preload}"`, RESOLVE_TEST_NAMES: "1" };
    await world.start({ env: { ...names, https_proxy: proxy.url, no_proxy: "", ...env } });
  }
  return { world, restart, tunnels: () => [...new Set(proxy.seen)].sort() };
}

async function appWorld(apiAuthority, authority = apiAuthority) {
  const { world, restart, tunnels } = await proxiedWorld();
  const hub = await startGitHub(UPSTREAM_TOKEN);
  const github_api = await apiAuthority.serve("api", (request, response) => {
    if (!request.url.startsWith("/app/")) return relayTo(hub.url)(request, response);
    response
      .writeHead(201)
      .end(JSON.stringify({ token: UPSTREAM_TOKEN, expires_at: new Date(Date.now() + 3_600_000) }));
  });
  const url = `${await authority.serve("git", relayTo(world.upstream.url))}/project.git`;
  copyFileSync(authority.file, join(world.home, "ca.pem"));
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const access =
    authority === apiAuthority
      ? { github_app: { app_id: 12, installation_id: 34, key_file: "app.pem" } }
      : { credential_file: "token" };
  await restart(
    { remotes: { origin: { url, github_api, ca_file: "ca.pem", ...access } } },
    { "app.pem": privateKey.export({ type: "pkcs1", format: "pem" }), token: UPSTREAM_TOKEN },
  );
  await world.push(await world.handoff("feature", "--pr", "--expect", "pr-open"), { "src/a.js": "1" });
  return { world, hub, tunnels };
}

test("a remote's authority and the proxy serve its pushes, its app's token and its pull request", async () => {
  const { world, hub, tunnels } = await appWorld(privateAuthority());
  expect((await approveWhatWaits(world, "feature")).code).toBe(0);
  await world.reaches("feature", "verified");
  expect(hub.pulls).toHaveLength(1);
  expect(tunnels()).toEqual(["CONNECT api.corp.test", "CONNECT git.corp.test"]);
});

test("a pull request that fails in TLS is kept for another try, and is not unknown", async () => {
  const { world, hub } = await appWorld(privateAuthority(), privateAuthority());
  const answer = await approveWhatWaits(world, "feature");
  expect(codesOf(answer)).toEqual(["request_failed", "staged"]);
  expect(answer.json.reasons[0].message).toContain("certificate");
  expect(hub.calls).toEqual([]);
});

test("an endpoint, a verifier and a webhook use the proxy and SSL_CERT_FILE", async () => {
  const authority = privateAuthority();
  const { world, restart, tunnels } = await proxiedWorld({ SSL_CERT_FILE: authority.file });
  const [shop, heard] = [await startShop(), []];
  const hook = await authority.serve("hook", (_, response) => {
    heard.push(Date.now());
    response.writeHead(heard.length === 1 ? 429 : 204, { "retry-after": "3" }).end();
  });
  await restart(
    {
      endpoints: { refund: refundEndpoint(await authority.serve("shop", relayTo(shop.url))) },
      conditions: { live: { url: `${await authority.serve("check", (_, response) => response.end())}/` } },
      webhooks: { chat: { url: hook, secret_file: "hook-secret" } },
    },
    { "shop-token": SHOP_TOKEN, "hook-secret": `whsec_${randomBytes(24).toString("base64")}` },
  );
  const plan = ["--action", "refund?charge=ch_1", "--expect", "http:live"];
  await world.must("owner", "send", "builder", "Refund", "--key", "order", ...plan);
  await world.must("builder", "claim", "order");
  await world.ask("builder", "propose", "order", "refund", "--param", "amount:=5");
  await approveWhatWaits(world, "order");
  await world.ask("builder", "complete", "order");
  await world.reaches("order", "verified");
  await eventually(() => heard.length > 1);
  expect(heard[1] - heard[0]).toBeGreaterThanOrEqual(3_000);
  expect(shop.refunds).toHaveLength(1);
  expect(tunnels()).toEqual(["CONNECT check.corp.test", "CONNECT hook.corp.test", "CONNECT shop.corp.test"]);
});
