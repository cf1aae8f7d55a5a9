import { expect, onTestFinished, test } from "vitest";
import { gitConnector } from "../../../src/connectors/git/connector.ts";
import { DEFAULT_GIT_LIMITS } from "../../../src/connectors/git/limits.ts";
import { openGitRemote } from "../../../src/connectors/git/remote.ts";
import { tagConnector } from "../../../src/connectors/git/tag-connector.ts";
import { awaitedBy } from "../../../src/decide/core/operation.ts";
import { git, makeRepository, tempFolder, tryGit } from "../../support/git.ts";

test("a push or a tag that is stopped after its intent is not sent", async () => {
  const { bare, work, head } = await makeRepository();
  const remote = openGitRemote({ url: bare, cacheDir: tempFolder(), limits: DEFAULT_GIT_LIMITS });
  onTestFinished(() => remote.close());
  const { bytes } = await tryGit(work, ["pack-objects", "--stdout"], { input: "" });
  for (const [connect, planned, pins] of [
    [gitConnector, { branch: "new", base: "main" }, { commit: head }],
    [tagConnector, { tag: "v1" }, { tag: "v1", object: head }],
  ]) {
    const refs = () => git(bare, "for-each-ref");
    const before = await refs();
    const inspected = await connect(() => ({ git: remote })).inspect({
      planned: { remote: "origin", ...planned },
      pins,
      payload: ReadableStream.from([bytes]),
    });
    const send = (isStopped) => inspected.execute(Date.now() + 30_000, async () => isStopped);
    expect(await send(true)).toMatchObject({ outcome: "refused", reason: { code: "push_failed" } });
    expect(await refs()).toBe(before);
    await send(false);
    expect(await refs()).not.toBe(before);
    await inspected.discard();
  }
});

test("work whose tag comes after its push waits for whatever holds up the push", () => {
  const tag = { awaits: "landing:k", after: { key: "k" } };
  expect(awaitedBy({ stages: [tag, { awaits: "resume:owner" }] })).toBe("resume:owner");
  expect(awaitedBy({ stages: [tag] })).toBe("landing:k");
});
