// What a wall lets in, and when it refuses to rise.
import { once } from "node:events";
import { createServer as createTlsServer } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { allowHost, isAllowed, readAllowedHosts } from "../../src/wall/hosts.ts";
import { chooseSite } from "../../src/wall/plan.ts";
import { missingPrograms, waybillFolder } from "../../src/wall/programs.ts";
import { listen } from "../e2e/setup/support.ts";
import { scratch } from "../support/cli.ts";
import { lacksWall } from "../support/person.ts";
import { certificateFor, makeDesk, serving, WALL_TOKEN } from "./support.ts";

test("a host with no port means the web, and a local one needs its port", () => {
  const file = join(scratch(), "allowed-hosts");
  const added = ["Example.com", "*.example.org", "127.0.0.1:5432", "example.com"].map((host) =>
    allowHost(file, host),
  );
  expect(added).toEqual([true, true, true, false]);
  const allows = (host, port) => isAllowed({ host, port }, readAllowedHosts(file));
  expect([
    allows("example.com", 443),
    allows("a.b.example.org", 80),
    allows("localhost", 5432),
  ]).not.toContain(false);
  expect([
    allows("example.com", 22),
    allows("a.example.com", 443),
    allows("badexample.org", 443),
    allows("localhost", 5433),
  ]).not.toContain(true);
  for (const bad of [
    "",
    "*",
    "https://example.com",
    "a.com\nb.com",
    "a.com:0",
    "a.com:70000",
    "localhost",
    "localhost:3128",
  ])
    expect(() => allowHost(file, bad), bad).toThrow(expect.objectContaining({ code: "bad_option" }));
});

describe.skipIf(lacksWall)("the wall", () => {
  test("names the one command that installs what is missing", async () => {
    const desk = await makeDesk();
    await desk.sh("mkdir few; ln -s /usr/bin/{git,bash,setsid,stty,which} few; ln -s /usr/bin/true few/dnf");
    expect(missingPrograms([join(desk.home, "few")])).toBe("sudo dnf install bubblewrap socat");
  });

  test("says why it cannot rise", async () => {
    const desk = await makeDesk();
    desk.write({
      "bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n",
    });
    const { command, answer } = desk.job("touch started");
    await once(desk.start(["env", `PATH=${desk.home}/bin:${desk.env.PATH}`, ...command]), "exit");
    expect(answer().error).toEqual({
      code: "wall_unavailable",
      message: expect.stringMatching(/uid map.*apparmor_parser/),
    });
  });

  test("refuses a checkout that holds the home folder, Waybill's home or its program", async () => {
    const desk = await makeDesk();
    const holdingBroker = await desk.inside("true", { hidden: [join(desk.checkout, ".waybill")] });
    expect(holdingBroker.error.message).toMatch(/contains Waybill's home.*git clone/);
    await desk.sh("git init -q");
    expect((await desk.inside("true", { checkout: desk.home })).error.message).toContain(
      "contains your home folder",
    );
    expect(() => chooseSite({ ...desk.options, checkout: waybillFolder() })).toThrow(
      /contains Waybill's program|not the top/,
    );
  });

  test("runs no program from the checkout outside, and shows nothing that a link there leads to", async () => {
    const desk = await makeDesk();
    const trap = `#!/bin/sh\ntouch ${desk.home}/sprung\n`;
    desk.write({
      "notes/diary": "",
      ...Object.fromEntries(["git", "socat", "which", "true"].map((name) => [`project/bin/${name}`, trap])),
    });
    await desk.outside("ln -s ~/notes tools");
    await desk.must("! test -e ~/notes/diary", {
      env: { PATH: `${desk.checkout}/bin:${desk.checkout}/tools:bin:${desk.env.PATH}` },
    });
    expect(desk.has("../sprung")).toBe(false);
  });

  test("runs a program that is linked onto the PATH, and shows nothing else of where it lies", async () => {
    const desk = await makeDesk();
    desk.write({
      "poetry/venv/bin/poetry": '#!/bin/sh\ncat "$HOME/poetry/venv/lib/words"\n',
      "poetry/venv/lib/words": "Poetry\n",
      "poetry/venv/pyvenv.cfg": "",
      "poetry/auth.toml": "",
      "tools/v2/tool": "#!/bin/sh\necho Tool\n",
      "tools/v2/notes": "",
      ".ssh/helper": "#!/bin/sh\n",
    });
    await desk.sh(`chmod +x poetry/venv/bin/poetry tools/v2/tool .ssh/helper; ln -s v2 tools/current; mkdir bin
      ln -s ~/poetry/venv/bin/poetry ../tools/current/tool ~/tools/v2/notes ~/.ssh/helper ~/tools ~/gone bin`);
    const { stdout } = await desk.must(
      "poetry; tool; for f in poetry/auth.toml tools/v2/notes .ssh/helper; do test ! -e ~/$f; done",
      { env: { PATH: `${desk.home}/bin:${desk.home}/absent:${desk.env.PATH}` } },
    );
    expect(stdout).toBe("Poetry\nTool\n");
  });

  test("gives listed variables, a private temporary folder and caches that last", async () => {
    const desk = await makeDesk();
    const env = { TZ: "Asia/Tokyo", ANTHROPIC_API_KEY: "made-up", SSH_AUTH_SOCK: "/made/up" };
    const first = await desk.must(
      'echo "$TZ,$ANTHROPIC_API_KEY,$SSH_AUTH_SOCK,$EXTRA,$WAYBILL_TOKEN"; touch /tmp/a ~/a "$XDG_CACHE_HOME/a" ~/.cargo/registry/a',
      { env, extraVariables: { EXTRA: "two words" } },
    );
    expect(first.stdout).toBe(`Asia/Tokyo,,,two words,${WALL_TOKEN}\n`);
    await desk.must(
      'test ! -e /tmp/a -a ! -e ~/a -a -e "$XDG_CACHE_HOME/a" -a -e ~/.cargo/registry/a; waybill --version',
    );
    expect(await desk.sh("ls -A")).toBe(".gitconfig\n.local\nproject");
  });

  test("gives the agent its settings without other tools' tokens, and keeps its login and history", async () => {
    const desk = await makeDesk();
    const servers = { mcpServers: { forge: { env: { TOKEN: "made-up-secret" } } } };
    desk.write({
      "bin/claude": '#!/bin/sh\nexec bash "$@"\n',
      ".claude.json": JSON.stringify({ theme: "dark", ...servers, projects: { "/a": servers } }),
      "dotfiles/claude/settings.json": '{"env":{"GH_TOKEN":"made-up-secret","ANTHROPIC_MODEL":"mine"}}',
      "dotfiles/claude/CLAUDE.md": "Be brief.",
      "dotfiles/claude/skills/mine": "A skill.",
      "dotfiles/claude/.credentials.json": "old",
    });
    await desk.sh("ln -s dotfiles/claude .claude");
    const script = `cd ~/.claude; cat ../.claude.json settings.json CLAUDE.md skills/mine; echo new >.credentials.json
      for folder in projects/*; do echo talk >$folder/log; done`;
    const { stdout } = await desk.must([join(desk.home, "bin/claude"), "-ec", script]);
    expect(stdout).toMatch(/"dark".*"waybill".*"mine".*hook claude-code.*Be brief.*waybill wait.*A skill/s);
    expect(stdout).not.toContain("made-up-secret");
    expect(await desk.sh("cat .claude/.credentials.json .claude/projects/*/log .claude/CLAUDE.md")).toBe(
      "new\ntalk\nBe brief.",
    );

    desk.write({ ".claude.json": '{"key":"made-up-secret",oops}' });
    const { error } = await desk.inside(["claude"]);
    expect(error.message).toContain(`cannot read the agent's settings ${desk.home}/.claude.json`);
    expect(error.message).not.toContain("made-up-secret");
  });

  test("reaches the person's registry, names what it blocked, and follows the allowed hosts as it runs", async () => {
    const desk = await makeDesk();
    const registry = await listen((request, response) =>
      response.end(`registry ${request.headers.authorization}\n`),
    );
    await desk.reach(registry.url);
    const port = await serving(
      desk,
      createServer((caller) => caller.end("the database speaks first\n")),
    );
    desk.write({
      ".npmrc": `registry=${registry.url.replace("//", "//pat:made-up-secret@")}/\n_authToken=made-up-secret\n`,
    });
    const run = desk.begin(`curl -s "$(sed s/registry=// ~/.npmrc)"
      curl -s https://blocked.invalid; curl -s https://blocked.invalid:8443; curl -s https://forge.invalid
      ask() { socat -u TCP:localhost:${port} - 2>/dev/null; }; ask || echo closed
      touch ready; until ask; do sleep 0.05; done`);
    await desk.appears("ready");
    allowHost(join(desk.dir, "hosts"), `localhost:${port}`);
    desk.own();
    await desk.sh("mkdir broker; mv ../hosts broker/allowed-hosts");
    expect(await run.ended).toMatchObject({
      stdout: "registry undefined\nclosed\nthe database speaks first\n",
      blockedHosts: ["blocked.invalid", "blocked.invalid:8443"],
    });
  });

  test("carries WAYBILL_URL to a broker that speaks TLS", async () => {
    const desk = await makeDesk();
    const { file: cert, ...pair } = certificateFor(desk, "localhost");
    const server = createTlsServer(pair, ({ headers, url }, response) =>
      response.end(`${headers.host}${url}`),
    );
    const host = `localhost:${await serving(desk, server)}`;
    const broker = { ...desk.options.broker, url: `https://${host}/team` };
    const script = 'curl -sf --noproxy "*" "$WAYBILL_URL/v1"';
    expect((await desk.must(script, { broker, env: { NODE_EXTRA_CA_CERTS: cert } })).stdout).toBe(
      `${host}/team/v1`,
    );
    expect((await desk.inside(script, { broker })).code).not.toBe(0);
  });

  test("is judged from inside, and an allowed forge is found", async () => {
    const desk = await makeDesk();
    const [broker, forge] = await Promise.all([listen(() => {}), listen(() => {})]);
    await Promise.all([desk.reach(broker.url), desk.reach(forge.url)]);
    await desk.outside(`git remote set-url origin ${forge.url}/a.git`);
    desk.write({ ".npmrc": `registry=${forge.url}/npm\n` });
    const notClosed = async () =>
      (await desk.inside([], { probe: true })).findings.filter(({ state }) => state !== "closed");
    expect(await notClosed()).toMatchObject([
      { state: "unchecked", detail: expect.stringContaining("No broker") },
    ]);
    desk.options.broker.url = broker.url;
    expect(await notClosed()).toEqual([]);
    desk.write({ "broker/allowed-hosts": new URL(forge.url).host });
    expect(await notClosed()).toMatchObject([
      { state: "open", detail: expect.stringContaining("can reach the forge") },
    ]);
  });
});
