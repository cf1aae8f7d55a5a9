import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openWorkFolder } from "../../../src/mcp/workplace.ts";
import { commitFiles, git, makeRepository, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";

const entry = (name, url) => `[submodule "${name}"]\npath = ${name}\nurl = ${url}\n`;

test("a submodule opens only while the base names it and the signer has included it", async () => {
  const world = await makeWorld();
  const { root, work: theirs } = world.repo;
  const [lib] = await Promise.all(["lib", "vault"].map((name) => makeRepository({ root, name })));
  const { remotes } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8"));
  const urlOf = (name) => `${world.upstream.url}/${name}.git`;
  for (const name of ["lib", "vault"]) remotes[name] = { ...remotes.origin, url: urlOf(name) };
  world.configure({ remotes });
  await commitFiles(theirs, { ".gitmodules": entry("lib", urlOf("lib")) });
  await git(theirs, "update-index", "--add", "--cacheinfo", `160000,${lib.head},lib`);
  await git(theirs, "commit", "--quiet", "--message", "Add the library");
  await git(theirs, "push", "--quiet", "origin", "main");

  const work = await world.handoff("k", "--no-submodules");
  const url = await git(work, "remote", "get-url", "origin");
  const refusalFor = async (name) => (await tryGit(work, ["ls-remote", `${url}/modules/${name}.git`])).stderr;
  expect(await refusalFor("lib")).toContain("submodule_not_allowed");

  await world.must("owner", "amend", "k", "--submodules");
  await world.run("builder", ["wait", "k", "--timeout", "1s"], { cwd: work });
  await git(work, "submodule", "update", "--init");
  expect(await git(join(work, "lib"), "rev-parse", "HEAD")).toBe(lib.head);

  await world.must("owner", "send", "builder", "Work", "--key", "w", "--push", "origin:agent/w");
  const [client, token] = [world.client("builder"), `ct_${"a".repeat(43)}`];
  const { brief } = await client.call("claim", { key: "w", claim_token: token });
  expect(existsSync(join(await openWorkFolder(client, world.dir, brief, token), "lib/README.md"))).toBe(true);

  await world.moveUpstream("main", { ".gitmodules": entry("vault", urlOf("vault")) });
  for (const name of ["vault", "lib", "absent"])
    expect(await refusalFor(name)).toContain(`${name} is not a submodule of the base`);
});
