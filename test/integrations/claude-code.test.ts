import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { guidanceFor } from "../../src/integrations/guard.ts";
import { sendPush } from "../mcp/session.ts";
import { GIT_ENV, git } from "../support/git.ts";
import { makeWorld } from "../support/world.ts";

const SETTINGS = ".claude/settings.local.json";
const textOf = (dir, file) => readFileSync(join(dir, file), "utf8");
const jsonOf = (dir, file) => JSON.parse(textOf(dir, file));

test("the guard stops what goes around the broker, and nothing else", async () => {
  const world = await makeWorld();
  const clone = await world.handoff("flag");
  const direct = world.repo.work;
  await git(clone, "remote", "add", "upstream", world.repo.bare);
  const stopped = [
    "git push upstream",
    `git push ${world.repo.bare} HEAD:main`,
    "git push --repo=upstream",
    "git push -o wait upstream",
    `cd '${direct}' && git push`,
    `git -C "${direct}" -c a.b=c push`,
    "npm test; GIT_TRACE=1 sudo /usr/bin/git \\\n  push -f upstream 2>&1 | tail",
    "bash -lc 'git push upstream'",
    "if true; then echo $(git push upstream); fi",
    "cat <<EOF\nit's text\nEOF\ngit push upstream",
    "cat <<<text; echo $((1<<2))\ngit push upstream",
    `(cd ${clone} && ls); cd ${direct} || exit; git switch -c x && git push -u origin x`,
    "git subtree push --prefix lib upstream main",
    "gh -R a/b pr merge 1",
  ];
  const allowed = [
    "git push",
    "git push -o wait origin HEAD",
    "git push 2>&1 | tail -3",
    "git push > log # to upstream",
    'git -C "$D" push',
    "cd $UNKNOWN && git push",
    "cd $(dirname x) && git push $REMOTE",
    "(cd .. && ls) && git push",
    `echo \`cd ${direct}\`; cd ${direct} | cat; git push`,
    `pushd ${direct}; popd; git push`,
    `cd ${direct}; cd -; git push`,
    `cd ${direct}; GIT_DIR=${clone}/.git git push`,
    `cd ${direct}; waybill claim --next --here && git push`,
    "waybill claim other --clone new && cd new && git push",
    `git push ${await git(clone, "remote", "get-url", "origin")}`,
    "git push --dry-run upstream",
    "git stash push && git merge main",
    'git commit -m "never; git push upstream"',
    "git commit -F - <<'EOF'\ngit push upstream\nEOF",
    "echo git push upstream",
    "gh pr view --json mergeable",
  ];
  for (const command of stopped) expect(await guidanceFor(command, clone), command).toContain("call propose");
  for (const command of allowed) expect(await guidanceFor(command, clone), command).toBeUndefined();
  expect(await guidanceFor(`cd ${clone}; git push`, direct)).toBeUndefined();
});

test("what connect writes runs as written: the server claims, and the hooks guard, report and remind", async () => {
  const world = await makeWorld();
  await sendPush(world, "flag");
  const cwd = world.repo.work;
  await world.must("builder", "connect", "claude-code", "--dir", cwd);
  const env = { ...GIT_ENV, HOME: world.dir };
  function fire(event, fields = {}, extra = {}) {
    const [{ command }] = jsonOf(cwd, SETTINGS).hooks[event][0].hooks;
    const input = JSON.stringify({ session_id: "s", cwd, hook_event_name: event, ...fields });
    return JSON.parse(
      execFileSync("sh", ["-c", command], { cwd, input, env: { ...env, ...extra } }).toString() || "null",
    );
  }
  expect(fire("PreToolUse", { tool_input: { command: "ls" } })).toBeNull();
  expect(fire("PreToolUse", { tool_input: { command: "git push" } }).hookSpecificOutput).toMatchObject({
    hookEventName: "PreToolUse",
    permissionDecision: "deny",
  });
  expect(fire("Stop")).toBeNull();

  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ ...jsonOf(cwd, ".mcp.json").mcpServers.waybill, cwd, env }),
  );
  onTestFinished(() => client.close());
  const { folder } = (await client.callTool({ name: "claim", arguments: {} })).structuredContent;
  expect(await git(cwd, "status", "--porcelain")).toBe("");
  const reports = async () => JSON.stringify(await world.receipts()).split("tree changed").length - 1;
  const look = (cache) => fire("PostToolUse", {}, { XDG_CACHE_HOME: join(world.dir, cache) });
  look("first");
  writeFileSync(join(folder, "src/a"), "1");
  look("first");
  expect(await reports()).toBe(0);
  look("second");
  look("third");
  expect(await reports()).toBe(1);

  expect(fire("Stop")).toMatchObject({ decision: "block", reason: expect.stringContaining("call propose") });
  expect(fire("Stop", { stop_hook_active: true })).toBeNull();
  await client.callTool({ name: "propose", arguments: { key: "flag", message: "Add a" } });
  expect(fire("Stop")).toBeNull();
  const garbled = await world.run("builder", ["hook", "claude-code"], { input: "[]" });
  expect([garbled.code, garbled.stderr]).toEqual([1, expect.stringContaining("not a hook's event")]);
});

test("settings are merged once, restored by --undo, and left alone when they cannot be read", async () => {
  const world = await makeWorld();
  const { dir } = world;
  const connect = (...flags) => world.ask("builder", "connect", "claude-code", ...flags);
  const theirs = {
    z: 1,
    hooks: { Stop: [{ hooks: [{ type: "command", command: "say done" }] }] },
    permissions: {},
  };
  const saved = `${JSON.stringify(theirs, null, 2)}\n`;
  mkdirSync(join(dir, ".claude"));
  writeFileSync(join(dir, SETTINGS), `\ufeff${saved.replaceAll("\n", "\r\n")}`, { mode: 0o600 });
  expect((await connect()).json.changed).toHaveLength(2);
  expect((await connect()).json.changed).toEqual([]);
  const { hooks } = jsonOf(dir, SETTINGS);
  expect(hooks.Stop).toHaveLength(2);
  expect(hooks.PreToolUse[0].hooks[0].onFailure).toBe("block");
  await connect("--undo");
  expect(textOf(dir, SETTINGS)).toBe(saved);
  expect(statSync(join(dir, SETTINGS)).mode & 0o777).toBe(0o600);

  for (const text of ["{,", "[]", '{"hooks":{"Stop":7}}']) {
    writeFileSync(join(dir, SETTINGS), text);
    expect(await connect()).toMatchObject({ code: 1, stderr: expect.stringContaining("was left as it is") });
    expect([textOf(dir, SETTINGS), existsSync(join(dir, ".mcp.json"))]).toEqual([text, false]);
  }
  expect((await world.run("owner", ["connect", "claude-code"])).stderr).toContain("owner is a person");
});
