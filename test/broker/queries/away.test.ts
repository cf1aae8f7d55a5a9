import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeAuthority, describeLanding } from "../../../src/api/away-text.ts";
import { signedApproval } from "../../../src/client/approve.ts";
import { callConsole } from "../../../src/client/console.ts";
import { approveReview, grantPushes } from "../../../src/client/index.ts";
import { hubWorld, shopWorld } from "../../support/effect-worlds.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { eventually, makeWorld } from "../../support/world.ts";

const pathsOf = (files) => files.map(({ path }) => path);

test("it lists what no person reviewed, with its diff, until each person marks what they were shown", async () => {
  const world = await makeWorld({ humans: ["owner", "colleague"] });
  const [owner, colleague] = [world.client("owner"), world.client("colleague")];
  const unseen = async (client = owner) => (await callConsole(client, "unseen", {})).landings;
  const work = await world.handoff("work", "--pushes", "9");
  const land = async (path) => {
    const { commit, stderr } = await world.push(work, { [path]: `${path}\n` });
    expect(stderr).toContain("Landed");
    return commit;
  };

  const reviewed = (await world.push(work, { "src/reviewed.ts": "1\n" })).commit;
  await approveReview(owner, await owner.call("review", { key: "work" }));
  expect(await world.tip("agent/work")).toBe(reviewed);
  expect(await unseen()).toEqual([]);

  // An approval that names all of a push, and is given while another one waits, is no review of it.
  await world.push(work, { "src/decoy.ts": "1\n" });
  const { approval: terms } = (await owner.call("review", { key: "work" })).proposals[0];
  const ahead = await commitFiles(work, { "src/ahead.ts": "1\n" });
  const subject = { idempotency_key: "work", from: "owner", to: "builder" };
  const approval = await signedApproval(owner, subject, {
    ...terms,
    params: { ...terms.params, commit: ahead },
  });
  await owner.call("approve", { key: "work", approval });
  expect((await tryGit(work, ["push"])).stderr).toContain("Landed");

  const grant = {
    receiver: "builder",
    remote: "origin",
    branches: "agent/**",
    paths: ["src/**"],
    uses: 5,
    expires: "1d",
  };
  const { id } = await grantPushes(owner, grant);
  const granted = await land("src/granted.ts");
  const shown = await unseen();
  expect(shown).toMatchObject([
    {
      key: "work",
      agent: "builder",
      effect: { pins: { commit: ahead } },
      authority: { by: "advance_approval", approvers: ["owner"] },
    },
    {
      effect: { pins: { commit: granted } },
      size: { commits: 1, added: 1 },
      authority: { by: "grant", id, signer: "owner", grant: { state: "live" } },
    },
  ]);
  const [first, second] = shown.map(({ receipt }) => receipt);
  const { description } = await callConsole(owner, "landed", { receipt: second });
  expect(pathsOf(description.landing.changes)).toEqual(["src/granted.ts"]);
  const read = (commit) =>
    callConsole(owner, "landedFile", { receipt: second, commit, path: "src/reviewed.ts" });
  expect([await read(granted), await read(reviewed)]).toEqual([
    { text: "1\n" },
    { lack: "that commit is not part of this push" },
  ]);

  // The mark passes neither a landing that is left out, nor one that came after the list was drawn.
  const late = await land("src/late.ts");
  expect((await callConsole(owner, "markSeen", { receipts: [second, 10 ** 6] })).decision).toBe("UNCHANGED");
  await callConsole(owner, "markSeen", { receipts: [first, second] });
  await world.restart();
  expect(await unseen()).toMatchObject([{ effect: { pins: { commit: late } } }]);
  expect(await callConsole(colleague, "unseenCount", {})).toEqual({ count: 3 });

  await world.editRegistry((registry) => {
    registry.policy.trusted_approvers = ["owner"];
  });
  expect(await callConsole(colleague, "landed", { receipt: second })).toEqual({
    lack: expect.stringContaining("Only its sender"),
  });
  await expect(unseen(world.client("builder"))).rejects.toMatchObject({ code: "not_permitted" });
  await expect(callConsole(owner, "landed", { receipt: 1 })).rejects.toThrow(
    "does not record an effect that landed",
  );

  const [{ receipt }] = await unseen();
  const listed = await world.run("owner", ["away"]);
  expect(listed.stdout).toContain(`builder pushed ${late.slice(0, 12)} on origin:agent/work`);
  expect(listed.stdout).toContain(`waybill grant revoke ${id}`);
  // The mirror is only a cache. The diff is there for as long as the upstream has the commits.
  const dropCache = () => rmSync(join(world.home, "cache"), { recursive: true });
  dropCache();
  expect((await world.run("owner", ["away", "--show", String(receipt)])).stdout).toContain("+src/late.ts");
  await git(world.repo.bare, "update-ref", "-d", "refs/heads/agent/work");
  dropCache();
  expect(await callConsole(owner, "landed", { receipt })).toEqual({
    lack: expect.stringContaining("can no longer be read"),
  });
  expect((await world.run("owner", ["away", "--seen"])).stdout).toContain("marked this one as seen");
  expect(await unseen()).toEqual([]);
}, 240_000);

test("calls under a grant are listed a page at a time, and the mark moves by one page", async () => {
  const { world } = await shopWorld({ return_body: true });
  await world.must("owner", "grant", "builder", "--tool", "refund", "--uses", "200");
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  for (let amount = 1; amount <= 102; amount++)
    await builder.call("call", { name: "refund", params: { charge: "c", amount } });
  const page = await callConsole(owner, "unseen", {});
  const rest = await callConsole(owner, "unseen", { after: page.next });
  expect([page.count, page.landings.length, rest.count, rest.landings.length, rest.next]).toEqual([
    102,
    100,
    102,
    2,
    undefined,
  ]);
  expect(await callConsole(owner, "landed", { receipt: page.next })).toEqual({
    output: expect.objectContaining({ status: 201 }),
    description: expect.objectContaining({ kind: "request", method: "POST", body: '{"amount":100}' }),
  });
  expect((await world.run("owner", ["away", "--show", String(page.next)])).stdout).toMatch(
    /Send POST .*\| \{"amount":100\}/s,
  );
  const receiptsOf = ({ landings }) => landings.map(({ receipt }) => receipt);
  expect((await callConsole(owner, "markSeen", { receipts: receiptsOf(rest) })).decision).toBe("UNCHANGED");
  await callConsole(owner, "markSeen", { receipts: receiptsOf(page) });
  expect(receiptsOf(await callConsole(owner, "unseen", {}))).toEqual(receiptsOf(rest));
}, 240_000);

test("a push and its pull request are one review and one decision, and under a grant both are listed", async () => {
  const { world } = await hubWorld();
  const owner = world.client("owner");
  const hasOpened = async (key) => (await world.show(key)).pull_request;
  await world.push(await world.handoff("read", "--pr"), { "src/a.ts": "a" });
  await eventually(async () => (await world.show("read")).staged?.length === 2);
  await approveReview(owner, await owner.call("review", { key: "read" }));
  await eventually(() => hasOpened("read"));

  await world.must(
    "owner",
    "grant",
    "builder",
    "--push",
    "origin:agent/**",
    "--paths",
    "**",
    "--routine",
    "--pr",
  );
  await world.push(await world.handoff("unread", "--pr"), { "src/b.ts": "b" });
  const { number } = await eventually(() => hasOpened("unread"));
  const { landings } = await callConsole(owner, "unseen", {});
  expect(landings.map(describeLanding)).toEqual([
    expect.stringMatching(/^builder pushed \w{12} on origin:agent\/unread$/),
    `builder opened a pull request (#${number}) from agent/unread`,
  ]);
  for (const { authority } of landings)
    expect(describeAuthority(authority)).toContain("owner's routine grant");

  await owner.call("cancel", { key: "read" });
  expect((await callConsole(owner, "trends", { window: "24h" })).decisions).toMatchObject({
    tasks: 1,
    asked: 1,
  });
}, 240_000);
