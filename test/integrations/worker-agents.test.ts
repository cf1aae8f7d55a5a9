// The worker's commands in docs/handoffs.md, as they stand there, in a home that `waybill run` made.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PASSPHRASE } from "../e2e/setup/support.ts";
import { git } from "../support/git.ts";
import { lacksWall, outputOf } from "../support/person.ts";
import { AGENTS, giveAgent, lacksAgents, scriptedModel } from "../support/scripted-model.ts";
import { makeEngineer, makeForge } from "../wall/engineer.ts";

const PAGE = readFileSync(new URL("../../docs/handoffs.md", import.meta.url), "utf8");
const LINES = [...PAGE.matchAll(/```sh\n(.*?)```/gs)]
  .flatMap(([, block]) => block.trim().split("\n"))
  .map((line) => line.replace(/ +#.*/, ""));

const COMMANDS = {
  setUp: "waybill run true",
  send: 'waybill send builder "Add a greeting" --push origin:agent/greeting --key greeting',
  claude: "waybill work claude",
  codex: "waybill work codex",
  opencode: "waybill work --parallel 3 opencode",
  status: "waybill status",
  show: "waybill show greeting",
  answer: 'waybill answer greeting "In French"',
  deny: 'waybill deny greeting --reason "End it with a full stop"',
  approve: "waybill approve",
  allow: "waybill allow example.com",
  command: "waybill work --once -- ./agent.sh",
};

test("the page has no command that is not run here", () => {
  expect(LINES.toSorted()).toEqual(Object.values(COMMANDS).toSorted());
});

async function makeDesk(prepare = undefined) {
  const forge = await makeForge();
  const desk = await makeEngineer(forge, prepare);
  const start = (line, env = {}) => desk.start(["sh", "-c", `exec ${line}`], { env });
  async function run(line, codes = [0]) {
    const result = await outputOf(start(line, { WAYBILL_PASSPHRASE: PASSPHRASE }));
    expect(codes, `${line}: ${result.stdout}${result.stderr}`).toContain(result.code);
    return result.stdout;
  }
  await run(COMMANDS.setUp.replace("run", "run --yes"));
  await run(COMMANDS.send);
  return { desk, forge, start, run };
}

/** Gives the function that waits until a worker's log matches. */
function logOf(worker) {
  let log = "";
  worker.stderr.on("data", (text) => {
    log += text;
  });
  return (pattern) => expect.poll(() => log, { timeout: 90_000 }).toMatch(pattern);
}

function stepsFor(request) {
  if (!request.includes("In French"))
    return [
      { tool: "ask", input: { key: "greeting", text: "Which language?" } },
      { say: "I need a language." },
    ];
  if (!request.includes("full stop"))
    return [{ shell: "echo Bonjour > GREETING" }, { say: "I wrote it in French." }];
  return [
    { shell: "echo Bonjour. > GREETING; cat ~/.waybill/waybill.json" },
    { say: "It has its full stop." },
  ];
}

describe.skipIf(lacksWall || lacksAgents)("a real agent at work", () => {
  test.for(Object.keys(AGENTS))(
    "%s asks, is answered, is sent back, and lands its work",
    { timeout: 300_000 },
    async (name) => {
      const model = await scriptedModel(stepsFor);
      const { desk, forge, start, run } = await makeDesk((person) => giveAgent(person, name, model));
      const worker = start(COMMANDS[name]);
      const logs = logOf(worker);

      await logs(/greeting: its agent has asked owner/);
      expect(model.results[0]).toContain("End your turn now");
      expect(await run(COMMANDS.show)).toMatch(/\| I need a language\..*\| Which language\?/s);
      await run(COMMANDS.answer);
      await logs(/Staged/);
      await run(COMMANDS.deny);
      await logs(/Staged.*Staged/s);
      expect(model.results[0]).toContain("No such file");
      expect(await desk.approve()).toMatch(/own claim.*\s+\| It has its full stop\./);
      await logs(/greeting is verified/);

      expect(model.faults).toEqual([]);
      const { bare } = forge.repo;
      expect(await git(bare, "log", "--format=%an: %s", "main..agent/greeting")).toBe(
        "Pat Example: Add GREETING",
      );
      expect(await git(bare, "show", "agent/greeting:GREETING")).toBe("Bonjour.");
      const cost = name === "codex" ? "" : ", under \\$0.01";
      expect(await run(COMMANDS.show)).toMatch(
        new RegExp(`as the agent reported for 3 runs: 6 tokens in, 6 tokens out${cost}\n`),
      );
      await logs(/^(?!.*blocked)/s);
      expect(await desk.outside("git status --porcelain --ignored")).toBe("");
      worker.kill();
      expect((await once(worker, "exit"))[0]).toBe(0);
      const kept = readdirSync(join(desk.home, ".local/state/waybill/work"), { recursive: true });
      expect(kept.filter((path) => path.includes("greeting"))).toEqual([]);
    },
  );

  test("claude -p, written out, asks from its shell and works; if its settings deny it, that is never no change", async () => {
    const model = await scriptedModel((request) =>
      request.includes("In French")
        ? [
            { shell: request.includes("Use echo") ? "echo Bonjour > GREETING" : "touch GREETING" },
            { say: "I tried." },
          ]
        : [{ shell: 'waybill ask "$WAYBILL_KEY" "Which language?"' }, { say: "I asked." }],
    );
    const { start, run } = await makeDesk(async (person) => {
      await giveAgent(person, "claude", model);
      person.write({ ".claude/settings.json": '{"permissions":{"deny":["Bash(touch:*)"]}}' });
    });
    const logs = logOf(
      start("waybill work --env ANTHROPIC_API_KEY -- claude -p --permission-mode acceptEdits"),
    );
    await logs(/its agent has asked owner/);
    expect(await run(COMMANDS.show)).toContain("| Which language?");
    await run(COMMANDS.answer);
    await logs(/asked its sender|nothing changed/);
    expect(await run(COMMANDS.show)).toMatch(/\| I tried\..*settings denied it: Bash/s);
    await run('waybill answer greeting "Use echo"');
    await logs(/Staged/);
  }, 300_000);
});

test.skipIf(lacksWall)(
  "a command is walled where it could read the home, and so are the hooks that it leaves",
  async () => {
    const { desk, start, run } = await makeDesk();
    await run(COMMANDS.allow);
    const peek = "cat ~/.waybill/waybill.json ~/.config/waybill/human.json ../*.json 2>&1";
    desk.write({
      "project/agent.sh": `#!/bin/sh
      ${peek}; waybill whoami; echo Hello > GREETING
      printf '#!/bin/sh\\n(${peek}) > SEEN; git add SEEN' > .git/pre-commit; chmod +x .git/pre-commit
      git config --global core.hooksPath .git`,
    });
    const worker = start(COMMANDS.command);
    await logOf(worker)(/Staged/);
    expect(await run(COMMANDS.status, [0, 2])).toMatch(/waiting.*greeting|greeting.*waiting/s);
    const exit = once(worker, "exit");
    const review = await desk.approve();
    expect(review.match(/No such file/g), review).toHaveLength(6);
    expect(review).toMatch(/\| builder/);
    expect((await exit)[0]).toBe(0);
  },
);
