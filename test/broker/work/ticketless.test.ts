import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client as McpClient, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { approveReview, closeRunToken, openRunToken } from "../../../src/client/index.ts";
import { LANDINGS_KEPT } from "../../../src/decide/commit/ticketless.ts";
import { BIN } from "../../support/cli.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

async function makeTicketless(...flags) {
  const world = await makeWorld();
  const grant = await grantTicketless(world, ...flags);
  const owner = world.client("owner");
  return {
    world,
    grant,
    owner,
    box: await containerOf(world),
    board: async () => (await owner.call("status", {})).operations,
    approve: async (key) => (await approveReview(owner, await owner.call("review", { key })))[0],
  };
}

describe("a first push", () => {
  test("begins a handoff, which is reviewed, lands, and takes the next push too", async () => {
    const { world, grant, box, board } = await makeTicketless("--review");
    const first = await box.push("agent/secret-plan", { "src/a.js": "1" });
    expect([first.code, first.stderr]).toEqual([1, expect.stringContaining("staged: waiting for approval")]);
    expect((await box.waybill(["wait", "--timeout", "1s"])).code).toBe(3);

    const approved = await world.run("owner", ["approve", "agent/secret-plan", "--commit", first.commit]);
    expect(approved.code, approved.stderr).toBe(0);
    expect(approved.stdout).toContain(`under owner's grant ${grant}. In its own words:\n  | - Change files`);
    expect(approved.stdout).toMatch(/^builder wants to push agent\/secret-plan to \S*\/\S+ \(w-\w+\)\n/);
    const config = readFileSync(join(box.dir, ".git/config"), "utf8");
    expect(await box.waybill(["wait"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(
        /^builder's work on origin:agent\/secret-plan \(w-\w+\) is working: its last change has landed, and more may follow\.$/m,
      ),
    });
    expect(await git(box.dir, "rev-parse", "origin/agent/secret-plan")).toBe(first.commit);
    expect(readFileSync(join(box.dir, ".git/config"), "utf8")).toBe(config);

    const second = await box.push("agent/secret-plan", { "src/a.js": "2" });
    await world.must("owner", "approve", "agent/secret-plan", "--commit", second.commit);
    expect(await world.tip("agent/secret-plan")).toBe(second.commit);
    const [only, ...others] = await board();
    expect([only.operation_id, only.state, others]).toEqual([
      expect.stringMatching(/^w-[0-9a-f]{12}$/),
      "working",
      [],
    ]);

    const receipts = await world.receipts();
    const delivered = receipts.find(({ decision }) => decision === "delivered");
    expect(delivered).toMatchObject({
      grant,
      granted_by: "owner",
      handoff: { from: "waybill", to: "builder" },
    });
    expect(delivered.signed_with).toMatch(/^[\w-]{43}$/);
    expect(readFileSync(join(world.home, "broker.pub.json"), "utf8")).not.toContain(delivered.signed_with);
    const landed = receipts.filter(({ decision }) => decision === "executed");
    expect(landed.map(({ effect }) => effect.action)).toEqual(["push", "push-2"]);
    expect(JSON.stringify(receipts) + world.broker.log).not.toContain(box.token);
  });

  test("makes one handoff when several come at once", async () => {
    const { world, board } = await makeTicketless();
    const boxes = await Promise.all([1, 2, 3].map(() => containerOf(world)));
    const pushes = await Promise.all(boxes.map((box, index) => box.push("agent/x", { a: `${index}` })));
    const landed = pushes.filter(({ code }) => code === 0);
    expect(landed.map(({ commit }) => commit)).toEqual([await world.tip("agent/x")]);
    expect(await board()).toHaveLength(1);
  });

  test("that is refused leaves nothing for a person, and the corrected one carries on", async () => {
    const { world, box, board, owner } = await makeTicketless("--paths", "src/**");
    expect((await box.push("other/x", { "src/a.js": "1" })).stderr).toContain("exceeds_grant");
    expect(await board()).toEqual([]);
    expect((await box.push("agent/x", { "README.md": "1" })).stderr).toContain("path_outside_scope");
    expect((await owner.call("queue", {})).operations).toEqual([]);
    expect((await world.ask("owner", "status")).code).toBe(0);
    await box.git("reset", "--hard", "origin/main");
    expect((await box.push("agent/x", { "src/a.js": "1" })).code).toBe(0);
    expect(await board()).toHaveLength(1);
  });

  test("is judged from the grant's base, so commits that it is stacked on count as new", async () => {
    const { world, box } = await makeTicketless("--paths", "src/**");
    await world.moveUpstream("theirs", { "README.md": "theirs" });
    await box.git("fetch");
    await box.git("switch", "-c", "agent/stacked", "origin/theirs");
    expect((await box.push("agent/stacked", { "src/a.js": "1" })).stderr).toContain("path_outside_scope");
  });

  test("works with the agent's own token as a password, but only under a grant that says so", async () => {
    const world = await makeWorld();
    const { token } = world.client("builder").identity;
    const url = `${world.broker.url.replace("//", `//x:${token}@`)}/repos/origin`;
    await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "**", "--start");
    expect((await tryGit(world.dir, ["ls-remote", url])).stderr).toContain("ticket_required");
    await grantTicketless(world, "--review");
    await git(world.dir, "clone", "--quiet", url, "own");
    await commitFiles(join(world.dir, "own"), { a: "1" });
    // The earlier grant covers this push, and was never signed for work with no ticket.
    const pushed = await tryGit(join(world.dir, "own"), ["push", "origin", "HEAD:refs/heads/agent/x"]);
    expect(pushed.stderr).toContain("staged:");
  });
});

describe("a grant", () => {
  test("takes as many pushes as it has uses, and a renewed one carries on with the branch", async () => {
    const { world, box, board } = await makeTicketless("--uses", "3");
    for (const text of "123") expect((await box.push("agent/x", { a: text })).code).toBe(0);
    expect((await box.push("agent/x", { a: "4" })).stderr).toContain("is used up");
    await grantTicketless(world);
    const renewed = await containerOf(world);
    expect((await renewed.push("agent/x", { a: "4" })).stderr).toContain("Landed");
    expect((await board()).map(({ state }) => state)).toEqual(["working", "closed"]);
  });

  test("takes many pushes in one handoff, which is never stuck", async () => {
    const { world, box, board } = await makeTicketless("--uses", "5000");
    await world.editRegistry(({ policy }) =>
      Object.assign(policy, { lifecycle_limits: { evidence_seconds: 1 } }),
    );
    for (let count = 0; count < LANDINGS_KEPT + 2; count++)
      expect((await box.push("agent/x", { a: `${count}` })).code).toBe(0);
    await world.handoff("ticketed");
    await world.reaches("ticketed", "stuck");
    const { state, brief } = await world.show("agent/x");
    expect([state, brief.effects.map(({ action }) => action)]).toEqual(["working", ["push-52", "push-53"]]);
    expect(await board()).toHaveLength(2);
    expect((await box.waybill(["wait"])).code).toBe(0);
  });

  test("ends with a restore, and so do its run tokens and its work", async () => {
    const { world, box } = await makeTicketless();
    await box.push("agent/x", { a: "1" });
    await world.must("owner", "backup", "backup", "--home", world.home);
    await world.broker.stop();
    await world.must("owner", "restore", "backup", "--home", world.home);
    await world.start();
    expect((await box.git("fetch")).stderr).toContain("grant_ended");
    expect(await world.stateOf("agent/x")).toBe("verified");
  });

  test.each(["revoked", "expired"])("that is %s ends fetching, pushing and its work", async (end) => {
    const { world, grant, box, board, approve } = await makeTicketless(
      ...["--review", "--expires", end === "expired" ? "15s" : "1d"],
    );
    await box.push("agent/done", { a: "1" });
    await approve("agent/done");
    await box.push("agent/staged", { a: "1" });
    if (end === "revoked") await world.must("owner", "grant", "revoke", grant);
    else await world.reaches("agent/staged", "closed");
    const refusal = expect.stringContaining(`grant ${grant} is ${end}`);
    expect(await box.git("fetch")).toMatchObject({ code: 128, stderr: refusal });
    expect(await box.push("agent/done", { a: "2" })).toMatchObject({ code: 128, stderr: refusal });
    expect((await box.waybill(["status"])).stderr).toEqual(refusal);
    await world.reaches("agent/done", "verified");
    expect((await board()).map(({ state }) => state)).toEqual(["verified", "closed"]);
    const why = end === "revoked" ? `grant ${grant} was revoked` : "it expired";
    expect((await board())[1].summary).toBe(`it was cancelled: ${why}`);
    expect(await world.tip("agent/staged")).toBeUndefined();
  });
});

describe("a push needs a review", () => {
  const staged = { code: 1, stderr: expect.stringContaining("staged:") };

  test("to the default branch, to somebody else's, and to its own once somebody else has pushed", async () => {
    const world = await makeWorld();
    const refused = await world.run("owner", [
      "grant",
      "builder",
      "--push",
      "origin:m*",
      "--paths",
      "**",
      "--ticketless",
    ]);
    expect(refused.stdout).toContain("waybill registry allow-branches '**'");
    await world.must("owner", "registry", "allow-branches", "**");
    await grantTicketless(world, "--push", "origin:m*");
    await world.moveUpstream("m-theirs", { b: "1" });
    const box = await containerOf(world);
    expect(await box.push("main", { a: "1" })).toMatchObject(staged);
    expect(await box.push("m-theirs", { a: "1" })).toMatchObject(staged);
    expect((await box.push("mine", { a: "1" })).code).toBe(0);

    await world.moveUpstream("mine", { b: "2" });
    await box.git("pull", "origin", "mine");
    const onTop = await box.push("mine", { a: "2" });
    expect(onTop).toMatchObject(staged);
    const approved = await world.run("owner", ["approve", "mine", "--commit", onTop.commit]);
    expect(approved.stdout).toContain("somebody else has pushed to it");
    expect(await box.push("mine", { a: "3" })).toMatchObject(staged);

    expect((await box.push("made-default", { a: "1" })).code).toBe(0);
    await git(world.repo.bare, "symbolic-ref", "HEAD", "refs/heads/made-default");
    expect(await box.push("made-default", { a: "2" })).toMatchObject(staged);
  });

  test("to create a branch under a grant with no literal prefix, but not to add to it", async () => {
    const world = await makeWorld();
    await world.must("owner", "registry", "allow-branches", "**");
    await grantTicketless(world, "--push", "origin:**");
    const box = await containerOf(world);
    const first = await box.push("feat/x", { a: "1" });
    expect(first).toMatchObject(staged);
    await world.must("owner", "approve", "feat/x", "--commit", first.commit);
    expect((await box.push("feat/x", { a: "2" })).code).toBe(0);
  });

  test.each([[["deny", "--reason", "No"]], [["cancel"]]])(
    "on any branch after %j, until a person approves one",
    async (stop) => {
      const { world, box, approve } = await makeTicketless();
      expect((await box.push("agent/one", { a: "1" })).code).toBe(0);
      await world.must("owner", ...stop, "agent/one");
      expect(await box.push("agent/one", { a: "2" })).toMatchObject(staged);
      expect(await box.push("agent/two", { a: "2" })).toMatchObject(staged);
      expect((await approve("agent/one")).decision).toBe("EXECUTED");
      expect((await box.push("agent/one", { a: "3" })).code).toBe(0);
      expect((await box.push("agent/three", { a: "3" })).code).toBe(0);
    },
  );
});

describe("a run token", () => {
  test("sees only work under grants for its repository, and changes no rights", async () => {
    const { world, grant, box, owner } = await makeTicketless();
    await world.handoff("ticketed");
    await world.must("owner", "remote", "add", "other", world.repo.bare, "--home", world.home);
    await grantTicketless(world, "--push", "other:agent/**");
    await box.push("agent/x", { a: "1" });
    const listed = (await box.waybill(["status", "--json"])).json.operations;
    expect(listed.map(({ purpose }) => purpose)).toEqual(["origin:agent/x, with no ticket"]);
    for (const name of ["ticketed", "agent/ticketed"])
      expect((await box.waybill(["show", name])).stderr).toContain("there is no work under");
    const headers = { authorization: `Bearer ${box.token}`, "content-type": "application/json" };
    const post = async (path, body) =>
      (await fetch(world.broker.url + path, { method: "POST", headers, body: JSON.stringify(body) })).status;
    expect([
      await post("/v1/runs", { grant, token_sha256: "0".repeat(64) }),
      await post("/v1/inbox/claim", { claim_token: `ct_${"a".repeat(32)}` }),
      await post("/v1/operations/new/events", { event: "delegated", to: "builder" }),
      await post(`/v1/grants/${grant}/revoke`, {}),
      (await fetch(`${world.broker.url}/v1/events`, { headers })).status,
      (await fetch(`${world.broker.url}/repos/other/info/refs?service=git-upload-pack`, { headers })).status,
    ]).toEqual([403, 403, 403, 403, 403, 403]);

    expect((await box.waybill(["ask", "agent/x", "Which?"])).code).toBe(0);
    await owner.call("answer", { key: "agent/x", text: "That one" });
    expect((await box.waybill(["wait"])).stdout).toContain("That one");
    expect((await box.waybill(["complete", "agent/x"])).code).toBe(0);
    expect(await world.stateOf("agent/x")).toBe("verified");
    expect((await box.push("agent/x", { a: "2" })).code).toBe(0);
  });

  test("ends when it is closed or its opener's token is replaced, and a later one continues", async () => {
    const { world, grant, box, board, owner } = await makeTicketless();
    await box.push("agent/x", { a: "1" });
    await closeRunToken(owner, box.token);
    expect((await box.git("fetch")).stderr).toContain("does not know this token");
    const later = await containerOf(world);
    expect((await later.push("agent/x", { a: "2" })).code).toBe(0);
    expect(await board()).toHaveLength(1);

    const { token } = await openRunToken(world.client("builder"), { grant });
    const whoami = async () =>
      (await fetch(`${world.broker.url}/v1/whoami`, { headers: { authorization: `Bearer ${token}` } }))
        .status;
    expect(await whoami()).toBe(200);
    await world.must("builder", "rotate", "token");
    expect(await whoami()).toBe(401);
    expect(codesOf(await openRunToken(owner, { grant: "g-000000000000" }))).toEqual(["grant_unknown"]);
  });

  test("is enough for the MCP tools, on standard input and at the broker", async () => {
    const { world, box } = await makeTicketless("--review");
    await world.handoff("ticketed");
    await box.push("agent/x", { a: "1" });
    const env = { WAYBILL_URL: world.broker.url, WAYBILL_TOKEN: box.token, HOME: world.dir };
    const requestInit = { headers: { authorization: `Bearer ${box.token}` } };
    for (const transport of [
      new StdioClientTransport({ command: process.execPath, args: [BIN, "mcp"], env, cwd: box.dir }),
      new StreamableHTTPClientTransport(new URL("/mcp", world.broker.url), { requestInit }),
    ]) {
      const client = new McpClient({ name: "test", version: "1" });
      await client.connect(transport);
      onTestFinished(() => client.close());
      const call = async (name, input) =>
        (await client.callTool({ name, arguments: input })).structuredContent;
      expect(await call("wait", { key: "agent/x", seconds: 0 })).toMatchObject({
        decision: "PENDING",
        state: "waiting",
      });
      expect((await call("status", {})).text).toMatch(/^- w-\w+ .*agent\/x, with no ticket$/);
    }
  });

  test("is refused as a secret in a commit, and is enough for the hooks", async () => {
    const { box } = await makeTicketless();
    expect((await box.push("agent/x", { "notes.txt": box.token })).stderr).toContain("secret_found");
    const hook = (event) => box.waybill(["hook", "claude-code"], JSON.stringify({ cwd: box.dir, ...event }));
    expect(await hook({ hook_event_name: "Stop" })).toMatchObject({ code: 0, stdout: "" });
    const guard = (command) => hook({ hook_event_name: "PreToolUse", tool_input: { command } });
    expect((await guard("git push origin agent/x")).stdout).toBe("");
    await box.git("remote", "add", "elsewhere", join(box.dir, "elsewhere.git"));
    expect((await guard("git push elsewhere")).stdout).toContain("git push origin BRANCH");
  });
});

test("a branch stands for the key of a handoff that a person sent, unless it has several", async () => {
  const world = await makeWorld();
  await world.handoff("one");
  await world.must("builder", "report", "agent/one", "progress");
  await world.handoff("two", "--push", "origin:agent/one");
  expect((await world.run("owner", ["cancel", "agent/one"])).stderr).toContain("name one: one, two");
});
