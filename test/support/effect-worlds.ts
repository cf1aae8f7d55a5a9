import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { faultyLink } from "./faults.ts";
import { startGitHub } from "./github.ts";
import { refundEndpoint, SHOP_TOKEN, startShop } from "./targets.ts";
import { makeWorld, UPSTREAM_TOKEN } from "./world.ts";

/** A broker that reaches a shop through a link that can be made to fail. */
export async function shopWorld(members = {}, limits = {}) {
  const [world, shop, link] = [await makeWorld(), await startShop(), faultyLink()];
  writeFileSync(join(world.home, "shop-token"), SHOP_TOKEN, { mode: 0o600 });
  world.configure({
    endpoints: { refund: refundEndpoint(await link.via(shop.url), members) },
    limits: { send_deadline: "3s", ...limits },
  });
  return { world, shop, link };
}

export async function hubWorld(limits = {}, { isValidated = false } = {}) {
  const [world, link] = [await makeWorld(), faultyLink()];
  const hub = await startGitHub(UPSTREAM_TOKEN, { bare: world.repo.bare, isValidated });
  const { origin } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8")).remotes;
  world.configure({ remotes: { origin: { ...origin, github_api: await link.via(hub.url) } }, limits });
  return { world, hub, link };
}

/** Approves whatever waits, by the option that the command names when it has no terminal. */
export async function approveWhatWaits(world, key, name = "owner") {
  const { stdout, stderr } = await world.run(name, ["approve", key]);
  const [, option, value] = /waybill approve (--\w+) (\w+)/.exec(stderr) ?? [];
  if (!option) throw new Error(`nothing to approve: ${stdout}${stderr}`);
  return { review: stdout, ...(await world.ask(name, "approve", key, option, value)) };
}
