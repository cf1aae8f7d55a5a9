// Writes a small home with the built command, for later versions to be tested against.
// Run it once for each new stored format: node scripts/make-fixture-home.js test/fixtures/format-N
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join, resolve } from "node:path";

const BIN = resolve("dist/bin/waybill.cjs");
const target = resolve(process.argv[2]);
const dir = mkdtempSync(join(tmpdir(), "waybill-fixture-"));
const env = { PATH: process.env.PATH, HOME: dir, GIT_CONFIG_GLOBAL: devNull, WAYBILL_PASSPHRASE: "fixture" };
const options = { cwd: dir, env, encoding: "utf8" };
const runWith = (start) => (name, line) =>
  start(process.execPath, [BIN, ...line.split(" ")], {
    ...options,
    env: { ...env, WAYBILL_IDENTITY: `home/identities/${name}.json` },
  });
const [as, asUnchecked] = [execFileSync, spawnSync].map(runWith);
const git = (folder, line) =>
  spawnSync(
    "git",
    ["-C", folder, "-c", "user.name=builder", "-c", "user.email=builder@example.com", ...line.split(" ")],
    options,
  );

function push(folder, file) {
  writeFileSync(join(dir, folder, file), `${file}\n`);
  for (const line of ["add --all", "commit -m Change", "push origin HEAD"]) git(folder, line);
}

function perform(agent, key, action) {
  asUnchecked(agent, `propose ${key} ${action}`);
  const [approval] = /--\w+ [\da-f]{8,}/.exec(asUnchecked("owner", `approve ${key}`).stderr);
  asUnchecked("owner", `approve ${key} ${approval}`);
}

git(".", "init --bare --initial-branch=main upstream.git");
git(".", "clone upstream.git start");
push("start", "README.md");
as(
  "owner",
  "init --home home --remote origin=upstream.git --agent builder --agent helper --human owner --yes",
);
// A shop whose answers leave it unknown whether it made the refund, and that does send a coupon.
const SHOP = `require("node:http").createServer(({ url }, answer) => answer.writeHead(url === "/coupons" ? 200 : 502).end())
  .listen(0, "127.0.0.1", function () { console.log("http://127.0.0.1:" + this.address().port); })`;
const shop = spawn(process.execPath, ["--eval", SHOP]);
const origin = String(await once(shop.stdout, "data")).trim();
const refund = { origin, method: "POST", path: "/refunds", confirm: "response" };
const made = join(dir, "home/waybill.json");
writeFileSync(
  made,
  JSON.stringify(
    {
      ...JSON.parse(readFileSync(made, "utf8")),
      endpoints: { refund, coupon: { ...refund, path: "/coupons" } },
    },
    null,
    2,
  ),
);
const broker = spawn(process.execPath, [BIN, "serve", "--home", "home", "--port", "0", "--json"], options);
env.WAYBILL_URL = JSON.parse(await once(broker.stdout, "data")).url;

const lasting = "--expires 2099-01-01T00:00:00Z";
for (const [key, flags] of [
  ["landed", " --approve"],
  ["staged", ""],
]) {
  as("owner", `send builder ${key} --key ${key} --push origin:agent/${key} --paths *.md ${lasting}${flags}`);
  as("builder", `claim ${key} --clone ${key}`);
  push(key, `${key}.md`);
}
as("owner", "rotate broker-key");
as("owner", `grant builder --push origin:agent/** --paths docs/** ${lasting}`);
as("owner", `send builder asking --key asking ${lasting}`);
as("builder", "claim asking");
as("builder", "ask asking Why?");
as("owner", "report summary delegated --to builder --expect upstream.git/HEAD");
as("builder", "complete summary --attach upstream.git/HEAD");
as("builder", "wait summary");
as("owner", `send builder refund --key refund --action refund ${lasting}`);
as("builder", "claim refund");
perform("builder", "refund", "refund");

const registry = JSON.parse(as("owner", "registry export"));
registry.policy.trusted_senders.push("builder");
writeFileSync(join(dir, "registry.json"), JSON.stringify(registry));
as("owner", "registry apply registry.json --yes");
as("owner", `send builder parent --key parent --action coupon ${lasting}`);
as("builder", "claim parent");
as("builder", "send helper child --key child --parent parent --action coupon");
as("helper", "claim child");
perform("helper", "child", "coupon");
as(
  "owner",
  `send builder approved --key approved --push origin:agent/approved --paths approved/** --approve ${lasting}`,
);
shop.kill();
broker.kill();
await once(broker, "exit");

mkdirSync(target);
git("upstream.git", `bundle create ${join(target, "upstream.bundle")} --branches`);
cpSync(join(dir, "home"), join(target, "home"), {
  recursive: true,
  filter: (path) => !/\/(cache|credentials)$/.test(path),
});
const settings = join(target, "home/waybill.json");
writeFileSync(
  settings,
  readFileSync(settings, "utf8")
    .replace(/"url": ".*upstream\.git"/, '"url": "UPSTREAM"')
    .replaceAll(origin, "SHOP"),
);
rmSync(dir, { recursive: true });
