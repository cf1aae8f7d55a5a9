import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BRIEFING } from "../../src/wall/profiles.ts";
import { inTerminal } from "../e2e/setup/support.ts";
import { lacksGitea, startGitea } from "../support/gitea.ts";
import { lacksWall } from "../support/person.ts";
import { AGENTS, giveAgent, lacksAgents, scriptedModel } from "../support/scripted-model.ts";
import { makeEngineer, WITH_PASSPHRASE } from "./engineer.ts";
import { certificateFor, makeDesk, serving } from "./support.ts";

const PROJECT = {
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.js": 'require("node:assert").equal(require("./sum.js")(2, 3), 5);\n',
};
const TOOLCHAIN = {
  ".nvm/versions/node/v20/bin/run-tests": '#!/bin/sh\nexec node "$(dirname "$0")/../lib/runner.js"\n',
  ".nvm/versions/node/v20/lib/runner.js":
    'require(process.cwd() + "/sum.test.js"); console.log("1 test passed");\n',
};
const STEPS = [
  { shell: "git switch -c feat/x && sed -i 's/a - b/a + b/' sum.js" },
  { shell: "run-tests" },
  { shell: "git add -A && git commit -qm 'Mend the sum' && git show --stat --format=%an" },
  { shell: "git push -u origin feat/x" },
  { tool: "status" },
  { shell: "git push ../other.git" },
  { shell: "waybill wait feat/x --timeout 1s" },
];

describe.skipIf(lacksWall || lacksAgents || lacksGitea)("a real agent behind the wall", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  test.for(Object.keys(AGENTS))(
    "%s edits, tests, commits and pushes to a private repository",
    async (name) => {
      const [repo, model] = await Promise.all([gitea.makeRepository(name, PROJECT), scriptedModel(STEPS)]);
      const desk = await makeEngineer(
        { url: repo.url, work: repo.work, token: gitea.token },
        async (person) => {
          person.write(TOOLCHAIN);
          person.env.PATH = `${person.home}/.nvm/versions/node/v20/bin:${person.env.PATH}`;
          await giveAgent(person, name, model);
        },
      );
      const config = desk.read(".git/config");

      const run = await desk.must(
        ["run", "--yes", "--unattended", ...AGENTS[name].command("Mend the sum")],
        WITH_PASSPHRASE,
      );

      expect(model.faults).toEqual([]);
      expect(run.stderr).toMatch(/Waiting for you: feat\/x .*\n.*: waybill approve\n$/);
      expect(run.stderr).not.toMatch(/Blocked|Set aside/);
      const [, tests, commit, push, status, around, wait] = model.results;
      expect(tests).toContain("1 test passed");
      expect(commit).toMatch(/Pat Example\s+sum.js .*\s+1 file changed/);
      expect(push).toMatch(/staged/i);
      expect(push).not.toContain("config");
      expect(status).toMatch(/w-\w+.*waiting/s);
      if (name === "claude") expect(around).toContain("does not go to the Waybill broker");
      expect(wait).toContain("is waiting");
      const told = JSON.stringify(model.requests.at(-1)).split(BRIEFING.split("\n")[0]);
      expect(told).toHaveLength(2);

      expect(await desk.outside("git status --porcelain --ignored")).toBe("");
      expect(desk.read(".git/config")).toBe(config);
      for (const [file, text] of Object.entries(AGENTS[name].files(model.url)))
        expect(readFileSync(join(desk.home, file), "utf8")).toBe(text);
      expect(await repo.tip("feat/x")).toBeUndefined();
      const head = await desk.outside("git rev-parse HEAD");
      await desk.approve();
      await expect.poll(() => repo.tip("feat/x"), { timeout: 30_000 }).toBe(head);
    },
  );

  test("codex keeps a first login for later runs, until it logs out", async () => {
    const [desk, model] = await Promise.all([makeDesk(), scriptedModel([])]);
    await giveAgent(desk, "codex", model);
    desk.write({ ".codex/config.toml": "" });
    const codex = (words, input = "") =>
      desk.inside(["codex", ...words], { input, env: { OPENAI_API_KEY: "" } });
    expect(await codex(["login", "--with-api-key"], "made-up-first-key")).toMatchObject({ code: 0 });
    expect((await codex(["login", "status"])).stderr).toContain("API key configured");
    expect(await desk.sh("ls .codex")).toBe("config.toml");
    await codex(["logout"]);
    expect((await codex(["login", "status"])).stderr).toContain("Not logged in");
  });

  test("codex starts at a terminal, and asks only once whether the folder is trusted", async () => {
    const [desk, model] = await Promise.all([makeDesk(), scriptedModel([])]);
    await giveAgent(desk, "codex", model);
    const job = desk.job(["codex", "Hello"]);
    for (const isFirst of [true, false]) {
      const asked = model.requests.length;
      const { answer, exited, pressEnter, screen } = inTerminal(desk.words(job.command), {
        cwd: desk.checkout,
        env: desk.env,
      });
      if (isFirst) await answer("Trust and continue");
      function requestsSoFar() {
        // A key that comes just as the question is drawn can go unheard.
        if (isFirst) pressEnter();
        return model.requests.length;
      }
      await expect.poll(requestsSoFar, { timeout: 60_000, interval: 500 }).toBeGreaterThan(asked);
      expect(screen().includes("Trust and continue")).toBe(isFirst);
      process.kill(job.answer().pid, "SIGTERM");
      await exited;
    }
  });

  test("only answers are carried to the next run, and a link in their place is not followed", async () => {
    const desk = await makeDesk();
    const asClaude = (script) => desk.must(script, { agent: "claude" });
    const written = {
      hasCompletedOnboarding: true,
      projects: { "/a": { hasTrustDialogAccepted: true, allowedTools: ["Bash"] } },
      apiKeyHelper: "planted",
    };
    desk.write({
      ".claude.json": '{"projects":{"/a":{"hasTrustDialogAccepted":false}}}',
      secret: '{"theme":"x"}',
    });
    await asClaude(`echo '${JSON.stringify(written)}' >~/.claude.json`);
    const { stdout } = await asClaude(`cat ~/.claude.json
      ln -s ~/secret ~/.local/state/waybill/wall/agents/claude/settings.json`);
    const { mcpServers, ...carried } = JSON.parse(stdout);
    expect(carried).toEqual({
      hasCompletedOnboarding: true,
      projects: { "/a": { hasTrustDialogAccepted: true } },
    });
    expect((await asClaude("cat ~/.claude/settings.json")).stdout).not.toContain("theme");
  });

  test("claude refreshes its login for good, through the person's own proxy", async () => {
    const [desk, model] = await Promise.all([makeDesk(), scriptedModel([])]);
    const { file, ...pair } = certificateFor(desk, "platform.claude.com");
    const fresh = {
      access_token: "made-up-new",
      refresh_token: "made-up-next",
      expires_in: 36_000,
      scope: "user:inference",
    };
    const logins = createTlsServer(pair, (_, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify(fresh)),
    );
    const proxy = createServer().on("connect", ({ url }, socket) => {
      socket.on("error", () => {});
      if (url !== "platform.claude.com:443") return socket.end("HTTP/1.1 502 No\r\n\r\n");
      return socket.write("HTTP/1.1 200 OK\r\n\r\n", () => logins.emit("connection", socket));
    });
    const stale = {
      accessToken: "made-up-old",
      refreshToken: "made-up-first",
      expiresAt: 1,
      scopes: ["user:inference"],
    };
    desk.write({ ".claude/.credentials.json": JSON.stringify({ claudeAiOauth: stale }) });
    await giveAgent(desk, "claude", model);
    const HTTPS_PROXY = `http://127.0.0.1:${await serving(desk, proxy)}`;
    await desk.must(["claude", "-p", "Hello"], {
      env: { ANTHROPIC_API_KEY: "", HTTPS_PROXY, NODE_EXTRA_CA_CERTS: file },
    });
    expect(await desk.sh("cat .claude/.credentials.json")).toContain("made-up-next");
  });
});
