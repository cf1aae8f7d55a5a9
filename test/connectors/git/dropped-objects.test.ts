import { join } from "node:path";
import { expect, it } from "vitest";
import { pktLine } from "../../../src/connectors/git/pkt-line.ts";
import { git, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";

it("serves nothing that the upstream has purged, and all that it still reaches", async () => {
  const world = await makeWorld();
  const { bare, head } = world.repo;
  const first = await world.handoff("first");
  const purged = await world.moveUpstream("leak", { "src/leak.txt": "a secret\n" });
  const child = await world.moveUpstream("leak", { "src/more.txt": "more\n" });
  const blob = await git(bare, "rev-parse", `${purged}:src/leak.txt`);
  const tip = await world.moveUpstream("main", { "src/new.txt": "new\n" });
  await git(first, "fetch", "--quiet", "origin");
  await git(bare, "update-ref", "-d", "refs/heads/leak");
  await git(bare, "gc", "--quiet", "--prune=now");

  const work = await world.handoff("second");
  for (const id of [purged, child, blob]) {
    const { code, stderr } = await tryGit(work, ["fetch", "origin", id]);
    expect([code === 0, stderr]).toEqual([false, expect.stringContaining(`not our ref ${id}`)]);
  }

  const url = await git(work, "remote", "get-url", "origin");
  const header = await git(work, "config", "--get-urlmatch", "http.extraHeader", url);
  const lines = [`want ${tip}\n`, `shallow ${child}\n`, "deepen 2147483647\n", "done\n"].map(pktLine);
  const deepened = await fetch(`${url}/git-upload-pack`, {
    method: "POST",
    headers: {
      authorization: header.replace(/^.*?: /, ""),
      "git-protocol": "version=2",
      "content-type": "application/x-git-upload-pack-request",
    },
    body: `${pktLine("command=fetch\n")}0001${lines.join("")}0000`,
  });
  const answer = await deepened.text();
  expect(answer).toContain("packfile");
  expect(answer).not.toContain("unshallow");

  // A partial clone asks for blobs by their ids, and a shallow one for an old commit.
  const config = ["-c", `http.extraHeader=${header}`];
  await git(world.dir, "clone", "--quiet", ...config, "--filter=blob:none", "--depth=1", url, "partial");
  const partial = join(world.dir, "partial");
  expect(await git(partial, "show", "HEAD:src/new.txt")).toBe("new");
  await git(partial, "fetch", "--quiet", "--depth=1", "origin", head);
  await git(partial, "fetch", "--quiet", "--unshallow");
  expect(await git(partial, "rev-parse", "HEAD^")).toBe(head);
});
