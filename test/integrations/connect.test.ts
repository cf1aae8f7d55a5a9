import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { waybill } from "../support/cli.ts";
import { lacksWall, outputOf } from "../support/person.ts";
import { AGENTS, giveAgent, lacksAgents, scriptedModel } from "../support/scripted-model.ts";
import { makeWorld } from "../support/world.ts";
import { makeEngineer, makeForge } from "../wall/engineer.ts";

test.skipIf(lacksWall || lacksAgents)(
  "each real agent may use the tools unasked, and nothing is left to commit",
  async () => {
    const model = await scriptedModel([{ tool: "inbox" }]);
    const desk = await makeEngineer(await makeForge(), async (person) => {
      for (const { files, env } of Object.values(AGENTS)) {
        person.write(files(model.url));
        Object.assign(person.env, env(model.url));
      }
      await giveAgent(person, "claude", model);
    });
    await desk.setUp();
    const env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" };
    async function useTools(name, runtime = name) {
      await desk.must(["connect", runtime, "--as", join(desk.home, ".waybill/identities/builder.json")]);
      model.results = [];
      const { stdout, stderr } = await outputOf(desk.start(AGENTS[name].command("Look"), { env }));
      expect([model.faults, model.results], `${name}: ${stdout}${stderr}`).toEqual([
        [],
        [expect.stringContaining("Nothing is waiting")],
      ]);
      expect(await desk.outside("git add -A && git status --porcelain")).toBe("");
    }
    await useTools("claude", "claude-code");
    await desk.must(["connect", "claude-code", "--undo"]);
    await desk.outside(`echo '{"mcpServers":{}}' > .mcp.json && git add .mcp.json && git commit -qm Servers`);
    await useTools("claude", "claude-code");
    await useTools("codex");
    await useTools("opencode");
  },
);

test.each([
  [
    "codex",
    ".codex/config.toml",
    '# Mine\r\nmodel = "é"\r\n\r\n[mcp_servers.other]\r\ncommand = "x"\r\n',
    "model = ",
  ],
  ["opencode", ".config/opencode/opencode.jsonc", '// Mine\n{\n  "model": "é"\n}\n', '{"mcp": 7}'],
])(
  "%s's settings are merged once, restored by --undo, and left alone when they cannot be read",
  async (runtime, name, theirs, broken) => {
    const world = await makeWorld();
    const file = join(world.dir, name);
    const connect = (...flags) =>
      waybill(["connect", runtime, "--as", world.identityOf("builder"), "--json", ...flags], {
        env: { HOME: world.dir },
      });
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, theirs);
    expect([(await connect()).json.changed, (await connect()).json.changed]).toEqual([[file], []]);
    await connect("--url", "https://broker.invalid");
    expect(readFileSync(file, "utf8").match(/broker\.invalid|builder\.json|Mine/g)).toHaveLength(3);
    await connect("--undo");
    expect(readFileSync(file, "utf8")).toBe(theirs);
    writeFileSync(file, broken);
    expect(await connect()).toMatchObject({ code: 1, stderr: expect.stringContaining("was left as it is") });
    expect(readFileSync(file, "utf8")).toBe(broken);
  },
);
