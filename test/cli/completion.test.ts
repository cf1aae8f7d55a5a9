import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { repliesFor } from "../../src/cli/completion/bash-line.ts";
import { inert } from "../../src/cli/completion/offers.ts";
import { wantBroker } from "../../src/cli/run/background.ts";
import { runningBrokers } from "../../src/cli/run/running.ts";
import { BIN, scratch, waybill } from "../support/cli.ts";
import { isOnPath, lacks } from "../support/needs.ts";
import { eventually, makeWorld } from "../support/world.ts";

const SHELLS = {
  bash: { start: ["bash", "--norc"], load: 'eval "$(waybill completion bash)"' },
  zsh: { start: ["zsh", "-f"], load: 'eval "$(waybill completion zsh)"' },
  fish: { start: ["fish", "--no-config"], load: "waybill completion fish | source" },
};
const lacksShells = lacks("bash, zsh, fish and python3", ["python3", ...Object.keys(SHELLS)].every(isOnPath));

const ODD_KEY = 'odd: it\'s $(touch ran) `touch ran` "a\\b" *!é;';

/** A real shell on a terminal. Its `waybill` completes as the built one does, and only writes down any other command. */
async function openShell({ start, load }, env) {
  const dir = scratch();
  const [bin, record] = [join(dir, "bin"), join(dir, "record")];
  mkdirSync(bin);
  const real = `exec "${process.execPath}" "${BIN}" "$@"`;
  const stub = `#!/bin/sh\ncase $1 in __complete|completion) ${real};; esac\n{ printf '%s\\t' "$@"; echo; } >> "${record}"\n`;
  writeFileSync(join(bin, "waybill"), stub, { mode: 0o755 });
  writeFileSync(join(bin, "some-agent"), "", { mode: 0o755 });
  writeFileSync(join(dir, "my events.ndjson"), "");
  writeFileSync(record, "");
  // Fish would otherwise read every manual page at its first start.
  mkdirSync(join(dir, ".local/share/fish/generated_completions"), { recursive: true });
  const terminal = spawn("python3", ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...start], {
    cwd: dir,
    env: { PATH: `${bin}:${process.env.PATH}`, HOME: dir, TERM: "vt100", LANG: "C.UTF-8", ...env },
    stdio: ["pipe", "ignore", "inherit"],
  });
  onTestFinished(() => void terminal.kill());
  const lines = () => readFileSync(record, "utf8").split("\n").slice(0, -1);
  async function type(keys) {
    const before = lines().length;
    terminal.stdin.write(`${keys}\n`);
    return (await eventually(() => lines()[before])).split("\t").slice(0, -1);
  }
  await type(`${load}; waybill ready`);
  // A shell saves its history as it ends, which must be over before its folder is removed.
  const exit = () => Promise.all([once(terminal, "exit"), terminal.stdin.write("exit\n")]);
  return { dir, type, exit };
}

test.skipIf(lacksShells)("Tab completes in bash, zsh and fish, and a key stays text", async () => {
  const world = await makeWorld();
  await world.push(await world.handoff("staged"), { "src/a.js": "1\n" });
  for (const key of [ODD_KEY, "ended"])
    await world.client("owner").call("report", { key, event: "delegated", to: "builder" });
  await world.client("owner").call("cancel", { key: "ended" });
  const env = { WAYBILL_IDENTITY: world.identityOf("owner"), WAYBILL_URL: world.broker.url };

  for (const [name, shell] of Object.entries(SHELLS)) {
    const { dir, type, exit } = await openShell(shell, env);
    for (const [keys, words] of [
      ["recei\tver\t--checkp\tmy\t", ["receipts", "verify", "--checkpoint", "my events.ndjson"]],
      [
        "status --state wai\tstu\t--agent=bui\t",
        ["status", "--state", "waiting", "stuck", "--agent=builder"],
      ],
      ["cancel od\t", ["cancel", ODD_KEY]],
      ["cancel 'odd: it\t", ["cancel", ODD_KEY]],
      ['cancel "od\t', ["cancel", ODD_KEY]],
      ["approve agent/\t", ["approve", "agent/staged"]],
      ["run some-a\t", ["run", "some-agent"]],
    ])
      expect(await type(`waybill ${keys}`), `${name}: ${keys}`).toEqual(words);
    expect(existsSync(join(dir, "ran")), name).toBe(false);
    await exit();
  }

  const offered = async (...words) =>
    (await waybill(["__complete", "fish", ...words], { env })).stdout.match(/^.*(?=\t)/gm) ?? [];
  expect(await offered("cancel", "")).not.toContain("ended");
  expect(await offered("show", "")).toContain("ended");
  expect(await offered("grant", "")).toEqual(expect.arrayContaining(["list", "revoke", "builder"]));
  expect(await offered("grant", "builder", "--")).toContain("--uses");
  expect(await offered("serve", "--")).not.toContain("--detach");
  expect(await offered("show", "--url", world.broker.url, "")).toEqual([]);
});

test("Tab starts no broker, and gives up on one that is silent", async () => {
  const world = await makeWorld();
  await world.broker.stop();
  const identity = JSON.parse(readFileSync(world.identityOf("owner"), "utf8"));
  const env = { WAYBILL_IDENTITY: world.identityOf("owner"), XDG_STATE_HOME: scratch() };
  const nothing = { code: 0, stdout: "words\n", stderr: "" };
  // With this note in place, any other command would start the broker.
  vi.stubEnv("XDG_STATE_HOME", env.XDG_STATE_HOME);
  onTestFinished(() => void vi.unstubAllEnvs());
  wantBroker(identity.broker, world.home, process.env.PATH);
  writeFileSync(env.WAYBILL_IDENTITY, JSON.stringify({ ...identity, url: world.broker.url }));
  expect(await waybill(["__complete", "zsh", "show", ""], { env })).toMatchObject(nothing);
  expect(runningBrokers(world.home)).toEqual([]);

  const silent = createServer(() => {}).listen(0, "127.0.0.1");
  onTestFinished(() => void silent.close());
  await once(silent, "listening");
  const WAYBILL_URL = `http://127.0.0.1:${silent.address().port}`;
  expect(await waybill(["__complete", "zsh", "show", ""], { env: { ...env, WAYBILL_URL } })).toMatchObject(
    nothing,
  );
});

test.each([
  ["waybill show a:", "", ["a:b c", "b"], [String.raw`b\ c`]],
  [
    "A=1 waybill show --as=x ",
    "",
    ["~root", "#1", "{a,b}"],
    [String.raw`\~root`, String.raw`\#1`, String.raw`\{a,b\}`],
  ],
  [String.raw`waybill show a\ b`, String.raw`a\ b`, ["a b&"], [String.raw`a\ b\&`]],
  ["waybill show 'a", "a", ["a'"], [String.raw`a'\'''`]],
])("bash's line %j gets replies that are quoted for their place", (line, replaced, values, replies) => {
  expect(repliesFor(line, replaced, values)).toEqual(replies);
});

test("a word that holds a control character is not offered, and a description is made inert", () => {
  const words = [{ value: "a\nb" }, { value: "a\u202eb" }, { value: "c", about: "\u001b[2J\tx\nmore" }];
  expect(inert(words)).toEqual([{ value: "c", about: String.raw`\u{1b}[2J\u{9}x` }]);
});
