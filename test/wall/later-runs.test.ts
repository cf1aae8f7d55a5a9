import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { listen, PASSPHRASE, TOKEN } from "../e2e/setup/support.ts";
import { git } from "../support/git.ts";
import { lacksWall, outputOf } from "../support/person.ts";
import { makeEngineer, makeForge, pushTo, storedCredential, WITH_PASSPHRASE } from "./engineer.ts";
import { until } from "./support.ts";

async function setUp(prepare = undefined) {
  const forge = await makeForge();
  const desk = await makeEngineer(forge, prepare);
  await desk.setUp();
  return { desk, forge };
}

describe.skipIf(lacksWall)("a later waybill run", () => {
  test("asks for the passphrase once when its grant has ended", async () => {
    const { desk } = await setUp();
    const [{ id }] = JSON.parse((await desk.must(["grant", "list", "--json"])).stdout).grants;
    await desk.must(["grant", "revoke", id]);
    expect((await desk.waybill(["run", "true"])).stderr).toMatch(/was revoked.*set WAYBILL_PASSPHRASE/s);

    const { answer, exited, screen } = desk.inTerminal(["waybill", "run", "git", "fetch"]);
    await answer("Passphrase for key", PASSPHRASE);
    expect(await exited, screen()).toBe(0);
    expect((await desk.must(["run", "true"])).stderr).toBe("");
  });

  test("tells an agent what only a person can do, and the way on once its grant is revoked", async () => {
    const { desk } = await setUp();
    const [{ id }] = JSON.parse((await desk.must(["grant", "list", "--json"])).stdout).grants;
    const script = `waybill approve; touch began; ${until("revoked")}; git fetch`;
    const run = desk.waybill(["run", "sh", "-c", script]);
    await desk.appears("began");
    await desk.must(["grant", "revoke", id]);
    await desk.outside("git config core.editor vim; touch revoked");
    const { code, stderr } = await run;
    expect(code).toBe(128);
    expect(stderr).toMatch(/from their own terminal.*is revoked.*start waybill run again/s);
    expect(stderr).toContain(".git/config changed during a run, so it is back as it was");
  });

  test("refuses a clone whose commits are out of sight, with the command that mends it", async () => {
    const { desk } = await setUp();
    const cwd = join(desk.home, "borrower é");
    await desk.outside(`git clone -q --shared . '${cwd}'
      git -C '${cwd}' remote set-url origin "$(git remote get-url origin)"`);
    const refused = await desk.waybill(["run", "git", "log"], { cwd });
    expect(refused.stderr).toContain("borrows commits from");
    await desk.outside(refused.stderr.split("run: ")[1]);
    await desk.must(["run", "git", "log"], { cwd });
  });

  test("says that its grant is used up, and renews it", async () => {
    const { desk } = await setUp();
    const [{ id }] = JSON.parse((await desk.must(["grant", "list", "--json"])).stdout).grants;
    await desk.must(["grant", "revoke", id]);
    const terms = "--push origin:** --paths ** --uses 1 --ticketless --review".split(" ");
    await desk.must(["grant", "builder", ...terms], WITH_PASSPHRASE);
    await desk.waybill(["run", "sh", "-c", pushTo("feat/x")]);
    await desk.approve();
    expect((await desk.must(["run", "git", "fetch"], WITH_PASSPHRASE)).stderr).toContain("is used up");
  });

  test("asks nothing in another worktree, beside one that is running", async () => {
    const { desk } = await setUp();
    await desk.outside("git worktree add -q ../side");
    const first = desk.must(["run", "sh", "-c", `touch began; ${until("done")}; git fetch`]);
    await desk.appears("began");
    const second = await desk.waybill(["run", "sh", "-c", pushTo("feat/y")], {
      cwd: join(desk.home, "side"),
    });
    expect(second.stderr).toContain("Waiting for you: feat/y");
    await desk.outside("touch done");
    await first;
  });

  test("says that its grant has expired, 31 days on", async () => {
    const { desk } = await setUp();
    await desk.must(["stop"]);
    desk.write({ "later.cjs": "const { now } = Date; Date.now = () => now() + 31 * 86_400_000;" });
    const env = { NODE_OPTIONS: `--require ${desk.home}/later.cjs` };
    desk.start(["waybill", "serve"], { env });
    await expect.poll(desk.brokers, { timeout: 60_000 }).toHaveLength(1);
    const renewed = await desk.must(["run", "git", "fetch"], { env: { ...env, ...WITH_PASSPHRASE.env } });
    expect(renewed.stderr).toContain("has expired");
  });

  test("shows another origin, needs the passphrase, and takes no credential there", async () => {
    const heard = [];
    const stranger = await listen(({ headers }, response) => {
      heard.push(headers.authorization);
      response.writeHead(401).end();
    });
    const other = await makeForge("made-up-other-token");
    const { desk, forge } = await setUp((person) => Promise.all([stranger.url, other.url].map(person.reach)));

    await desk.outside(`git remote set-url origin ${stranger.url}/project.git`);
    const changed = await desk.waybill(["run", "--yes", "true"], WITH_PASSPHRASE);
    expect(changed.stderr).toContain(`changed, from ${forge.url} to ${stranger.url}/project.git`);
    expect([changed.code, heard]).toEqual([1, []]);
    await desk.outside(`git remote set-url origin ${forge.url}`);

    const cwd = join(desk.home, "second");
    cpSync(other.work, cwd, { recursive: true });
    desk.write({ ".git-credentials": storedCredential(other.url, other.token) });
    const unsigned = await desk.waybill(["run", "--yes", "true"], {
      cwd,
      env: { WAYBILL_PASSPHRASE: "wrong" },
    });
    expect([unsigned.code, other.requests]).toEqual([1, []]);
    const { answer, exited, screen } = desk.inTerminal(["waybill", "run", "sh", "-c", pushTo("feat/y")], cwd);
    await answer("Passphrase for key", PASSPHRASE);
    await answer("the credential that git has");
    await exited;
    expect(screen()).toContain(other.url);
    const here = await desk.waybill(["run", "sh", "-c", pushTo("feat/y")]);
    expect(here.stderr).toMatch(/Waiting for you: feat\/y at \w+ \(/);
    expect(here.stderr).toContain(` for ${other.url} (`);
    const several = (await desk.waybill(["approve", "feat/y"])).stderr;
    await desk.must(["cancel", /(w-\w+) \(origin:feat\/y/.exec(several)?.[1] ?? several]);
    expect(await desk.approve()).toContain(`for ${other.url} with no ticket`);
    expect(await git(other.repo.bare, "show", "feat/y:HELLO.md")).toBe("Hello");

    // The home knows this one, but not for this checkout.
    await desk.outside(`git remote set-url origin ${other.url}`);
    expect((await desk.waybill(["run", "--yes", "true"])).stderr).toMatch(/has changed.*WAYBILL_PASSPHRASE/s);
    await desk.setUp();
    expect((await desk.must(["run", "true"])).stderr).toBe("");
  });

  test("takes a new credential from a file, if it works", async () => {
    const { desk } = await setUp();
    desk.write({ wrong: "made-up-wrong", right: TOKEN });
    const kept = () => desk.read("../.waybill/credentials/origin/token").trim();
    expect((await desk.waybill(["run", "--credential-file", "../wrong", "true"])).code).toBe(1);
    expect(kept()).toBe(`pat:${TOKEN}`);
    await desk.must(["run", "--credential-file", "../right", "git", "fetch"]);
    expect(kept()).toBe(TOKEN);
  });

  test("passes on named variables, and says what it blocked, set aside and turned off", async () => {
    const { desk } = await setUp();
    await desk.outside("git config --global commit.gpgSign true; mkdir sub");
    const script =
      'echo "$NAMED,$UNNAMED,$WAYBILL_PASSPHRASE,$PWD"; curl -s https://blocked.invalid; echo x > ../.git/commondir';
    const { stdout, stderr } = await desk.must(["run", "--env", "NAMED", "sh", "-c", script], {
      cwd: join(desk.checkout, "sub"),
      env: { NAMED: "in", UNNAMED: "out", ...WITH_PASSPHRASE.env },
    });
    expect(stdout).toBe(`in,,,${desk.checkout}/sub\n`);
    expect(stderr.split("\n")).toEqual([
      expect.stringContaining("signing is off"),
      expect.stringContaining(`Set aside ${desk.checkout}/.git/commondir`),
      "waybill: Blocked blocked.invalid. To allow it: waybill allow blocked.invalid",
      "",
    ]);
  });

  test("holds a token that ends with it", async () => {
    const { desk } = await setUp();
    const { stdout } = await desk.must([
      "run",
      "sh",
      "-c",
      "waybill whoami >&2 && echo $WAYBILL_URL $WAYBILL_TOKEN",
    ]);
    const [url, token] = stdout.trim().split(" ");
    const asked = [
      "curl",
      "-so/dev/null",
      "-w%{http_code}",
      "-H",
      `Authorization: Bearer ${token}`,
      `${url}/v1/whoami`,
    ];
    expect((await outputOf(desk.start(asked))).stdout).toBe("401");
  });

  test.for(["is killed", "outlives its broker"])("that %s leaves no token open", async (how) => {
    const { desk } = await setUp();
    const script = `echo "-H'Authorization: Bearer $WAYBILL_TOKEN' $WAYBILL_URL/v1/whoami" >ask; touch began; ${until("go")}`;
    const run = desk.start(["waybill", "run", "sh", "-c", script]);
    const ended = outputOf(run);
    await desk.appears("began");
    const ask = ["sh", "-c", `curl -so/dev/null -w%{http_code} ${desk.read("ask")}`];
    const status = async () => (await outputOf(desk.start(ask))).stdout;
    if (how === "is killed") {
      expect(await status()).toBe("200");
      run.kill("SIGKILL");
      await expect.poll(status, { timeout: 10_000, interval: 200 }).toBe("401");
      return;
    }
    const restart = async () => [await desk.must(["stop"]), await desk.must(["run", "true"])];
    await restart();
    expect(await status()).toBe("200");
    await desk.must(["stop"]);
    await desk.outside("touch go");
    expect((await ended).stderr).toContain("token ends as soon as the broker runs");
    await restart();
    expect(await status()).toBe("401");
  });

  test("follows waybill allow while it runs, which never opens the forge", async () => {
    const service = await listen((_, response) => response.end("reached"));
    const { desk, forge } = await setUp((person) => person.reach(service.url));
    const [entry, forgeEntry] = [service, forge].map(({ url }) => new URL(url).host);
    const script = `curl -s ${service.url} && exit 9; waybill allow ${entry}; touch began; until curl -s ${service.url}; do sleep 0.05; done`;
    const running = desk.must(["run", "sh", "-c", script]);
    await desk.appears("began");
    await desk.must(["allow", entry]);
    expect(await running).toMatchObject({
      stdout: "reached",
      stderr: expect.stringContaining("outside the wall"),
    });

    expect((await desk.waybill(["allow", forgeEntry])).stderr).toContain("would open the forge");
    expect((await desk.must(["allow"])).stdout).toBe(`${entry}\n`);
    await desk.must(["allow", "--remove", entry]);
    expect((await desk.waybill(["run", "curl", "-s", service.url])).code).toBe(7);

    desk.write({ ".waybill/allowed-hosts": forgeEntry });
    expect((await desk.waybill(["run", "true"])).stderr).toContain(`waybill allow --remove ${forgeEntry}`);
    expect((await desk.waybill(["doctor"])).stdout).toMatch(/OPEN .* can reach the forge/);
  });

  test("is what the doctor judges, from outside and from inside", async () => {
    const { desk } = await setUp();
    expect((await desk.must(["doctor"])).stdout).toMatch(
      /cannot reach the forge.*Enforced.*waybill run starts/s,
    );
    expect((await desk.must(["run", "waybill", "doctor"])).stdout).toMatch(
      /cannot read Waybill's home.*Enforced/s,
    );
    const env = { GITHUB_TOKEN: "made-up" };
    expect(await desk.waybill(["run", "--env", "GITHUB_TOKEN", "waybill", "doctor"], { env })).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/OPEN .* GITHUB_TOKEN/),
    });
    const places = ["--person-home", desk.dir, "--engine-socket", "absent.sock"];
    expect((await desk.waybill(["doctor", "--no-wall", ...places])).stdout).toContain(
      "owns the broker's home",
    );
  });
});

describe.skipIf(lacksWall)("the broker in the background", () => {
  test("comes back with none of a command's variables, until it is stopped", async () => {
    const { desk } = await setUp();
    await desk.killBroker();
    const env = { GITHUB_TOKEN: "made-up-secret", ...WITH_PASSPHRASE.env };
    await Promise.all([desk.must(["status"], { env }), desk.must(["whoami"], { env })]);
    const [{ pid }, ...others] = desk.brokers();
    expect(others).toEqual([]);
    const variables = readFileSync(`/proc/${pid}/environ`, "utf8").match(/(?<=^|\0)\w+/g);
    expect(variables.sort()).toEqual(["HOME", "PATH", "SSH_AUTH_SOCK"]);
    expect((await desk.waybill(["serve"])).stderr).toContain("waybill stop ends it");

    await desk.must(["stop"]);
    expect((await desk.waybill(["status"])).stderr).toContain("no answer from the broker");
    expect((await desk.must(["stop"])).stdout).toContain("was not running");
    await desk.must(["run", "git", "fetch"]);
    expect(desk.brokers()).toHaveLength(1);
  });

  test("comes back for an agent that is running", async () => {
    const { desk } = await setUp();
    const script = `touch began; ${until("killed")}; until git fetch; do sleep 0.2; done`;
    const running = desk.must(["run", "sh", "-c", script]);
    await desk.appears("began");
    await desk.killBroker();
    await desk.outside("touch killed");
    await running;
  });

  test("moves when another program has taken its port, and tells that program nothing", async () => {
    const { desk } = await setUp();
    const { port } = new URL((await desk.killBroker()).url);
    const program = `const { writeFileSync: note } = require("fs");
      require("net").createServer(() => note("called", "")).listen(${port}, "127.0.0.1", () => note("taken", ""))`;
    desk.start(["node", "-e", program]);
    await desk.appears("taken");
    await desk.must(["status"]);
    await desk.must(["run", "git", "fetch"]);
    expect(desk.has("called")).toBe(false);
  });
});
