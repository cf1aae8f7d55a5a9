import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { approveReview } from "../../../src/client/index.ts";
import { lacks } from "../../e2e/setup/support.ts";

export const SERVERS = process.env.WAYBILL_MCP_SERVERS ?? join(homedir(), ".cache/waybill/mcp-servers");
export const MAIL_KEY = "planted-mail-credential-5e1d";

export const lacksServers = lacks(
  "the real MCP servers: set WAYBILL_MCP_SERVERS to what scripts/install-mcp-servers.sh prints",
  existsSync(join(SERVERS, "node_modules/.bin/mcp-server-filesystem")),
);

async function succeeded(running) {
  const { code, stdout, stderr } = await running;
  expect(code, stderr).toBe(0);
  return stdout;
}

export const addTool = (world, name, ...words) =>
  succeeded(world.run("owner", ["tool", "add", name, "--home", world.home, "--yes", ...words]));

/** Adds mail-server.cjs as `mail`, with `search` as a read. */
export async function addMail(world, ...flags) {
  const [folder, program, env] = ["mail", "mail-server.cjs", "mail.env"].map((name) => join(world.dir, name));
  mkdirSync(folder);
  copyFileSync(fileURLToPath(new URL("mail-server.cjs", import.meta.url)), program);
  writeFileSync(env, `MAIL_KEY=${MAIL_KEY}\n`);
  await addTool(
    world,
    "mail",
    "--env-file",
    env,
    "--read",
    "search",
    ...flags,
    "--",
    "node",
    program,
    folder,
  );
  const lines = () => (existsSync(join(folder, "sent")) ? readFileSync(join(folder, "sent"), "utf8") : "");
  return {
    lines,
    sentTo: (to) => lines().split(`"to":"${to}"`).length - 1,
    said: (name) => readFileSync(join(folder, name), "utf8"),
    order: (name, words) => writeFileSync(join(folder, name), words),
  };
}

export const call = (world, name, params, agent = "builder") =>
  world.client(agent).call("call", { name, params });

/** Gives the review, and what came of approving it. */
export async function approve(world, key) {
  const owner = world.client("owner");
  const review = await owner.call("review", { key });
  const [answer] = [await approveReview(owner, review)].flat();
  return { review, answer };
}
