import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { foundHome } from "../../../src/broker/home/init.ts";
import { launchdPlist, launcherScript, sudoersRule, systemdUnit } from "../../../src/cli/service/files.ts";
import { findAccount } from "../../../src/cli/service/find-account.ts";
import { layoutOf } from "../../../src/cli/service/layout.ts";
import { isPersonal } from "../../../src/cli/service/own-node.ts";
import { planInstall, planUninstall } from "../../../src/cli/service/plan.ts";
import { assertSudoAccepts } from "../../../src/cli/service/sudo-rule.ts";
import { scratch, waybill } from "../../support/cli.ts";
import { lacks, PYTHON, runProgram, snapshot } from "./support.ts";

const ANALYZE = "/usr/bin/systemd-analyze";
const AWKWARD_HOME = `/srv/Zoë's 100% "état" $HOME <&> \\n`;

function awkwardLayout(platform) {
  const programDir = join(scratch(), "Zoë & co 100%");
  return layoutOf(platform, { name: "waybill", programDir, stateDir: AWKWARD_HOME });
}

const commandsOf = (steps) =>
  steps.flatMap(({ actions }) => actions).flatMap(({ run }) => run?.join(" ") ?? []);

test.skipIf(lacks(ANALYZE))("systemd reads the unit, and the paths in it as they were meant", async () => {
  const layout = awkwardLayout("linux");
  const unit = join(scratch(), "waybill.service");
  writeFileSync(unit, systemdUnit(layout));
  const verify = (env = {}) => runProgram([ANALYZE, "verify", "--man=no", unit], { env });
  expect((await verify()).stderr).toContain("is not executable");

  mkdirSync(dirname(layout.launcher), { recursive: true });
  writeFileSync(layout.launcher, launcherScript(layout, process.execPath), { mode: 0o755 });
  expect(await verify()).toEqual({ code: 0, stdout: "", stderr: "" });
  // Its dump quotes for a shell. A doubled dollar becomes one only when the program is started.
  const [, parsed] = /Command Line: (.*)/.exec((await verify({ SYSTEMD_LOG_LEVEL: "debug" })).stdout);
  const words = execFileSync("/bin/sh", ["-c", `printf '%s\\n' ${parsed}`], { encoding: "utf8" });
  expect(words.replace("$$", "$")).toBe(`${layout.launcher}\nserve\n--home\n${AWKWARD_HOME}\n`);
});

test.skipIf(lacks(PYTHON))("Python's plistlib reads the launchd job", () => {
  const layout = awkwardLayout("darwin");
  const parse = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  expect(
    JSON.parse(execFileSync(PYTHON, ["-c", parse], { input: launchdPlist(layout) }).toString()),
  ).toMatchObject({
    Label: "waybill",
    UserName: "waybill",
    ProgramArguments: [layout.launcher, "serve", "--home", AWKWARD_HOME],
    KeepAlive: { SuccessfulExit: false },
    Umask: 0o077,
  });
});

describe("the plan", () => {
  const survey = (platform, changes = {}) => ({
    layout: layoutOf(platform, { name: "waybill" }),
    moveFrom: "/Users/owner/.waybill",
    packageRoot: "/Users/owner/waybill",
    node: { path: "/Users/owner/.nvm/bin/node", isPersonal: true },
    existingUsers: [],
    freeMacIds: [499, 497],
    agent: { identity: "builder", personUid: 501 },
    start: true,
    ...changes,
  });

  test("on macOS gives each user a free id and a group of its own, and root a Node of its own", () => {
    expect(commandsOf(planInstall(survey("darwin")))).toEqual(
      expect.arrayContaining([
        "dscl . -create /Users/waybill UniqueID 499",
        "dscl . -create /Users/waybill-agent PrimaryGroupID 497",
        "cp /Users/owner/.nvm/bin/node /opt/waybill.waybill-new/bin/node",
        "launchctl bootstrap system /Library/LaunchDaemons/waybill.plist",
      ]),
    );
  });

  test("for an upgrade stops the broker before its program goes, and moves and makes nothing", () => {
    const upgrade = { isUpgrade: true, moveFrom: undefined, existingUsers: ["waybill", "waybill-agent"] };
    const commands = commandsOf(planInstall(survey("linux", upgrade))).join("\n");
    expect(commands).toMatch(
      /--now waybill.service\nrm -rf \/opt\/waybill\n.*systemctl restart waybill.service$/s,
    );
    expect(commands).not.toMatch(/useradd|mv .* \/var\/lib/);
  });

  test.each(["linux", "darwin"])(
    "to uninstall on %s stops the broker, and never names its home",
    (platform) => {
      const { layout } = survey(platform);
      const commands = commandsOf(planUninstall(layout, [layout.unitFile, layout.programDir], true));
      expect(commands[0]).toMatch(/disable --now|bootout/);
      expect(commands.join("\n")).not.toContain(layout.home);
    },
  );
});

describe("before anything is changed", () => {
  test("a Node is used where it lies only if root alone can change it", () => {
    expect(["/bin/sh", scratch()].map(isPersonal)).toEqual([false, true]);
  });

  test.skipIf(lacks("/usr/sbin/visudo"))("sudo is asked whether it accepts the rule", () => {
    const rule = sudoersRule(layoutOf("linux", { name: "waybill" }), 1000);
    assertSudoAccepts(rule);
    expect(() => assertSudoAccepts(rule.replace("ALL=", "ALL"))).toThrow(/nothing was changed.*syntax error/);
  });

  test.skipIf(lacks("root on Linux", process.platform === "linux" && process.getuid() === 0))(
    "a Node that needs a library from somebody's own folder is refused",
    async () => {
      const cwd = scratch();
      const name = `wb${randomBytes(5).toString("hex")}`;
      const humans = [{ name: "owner", passphrase: undefined }];
      await foundHome({ dir: join(cwd, "H"), remotes: [], agents: [], humans });
      const system = process.report.getReport().sharedObjects.find((path) => path.includes("libgcc_s"));
      const library = join(cwd, basename(system));
      copyFileSync(system, library);
      const before = snapshot(cwd);
      const places = ["--home", "H", "--name", name, "--program-dir", "program", "--state-dir", "state"];
      const { code, stderr } = await waybill(["service", "install", ...places, "--no-start", "--yes"], {
        cwd,
        env: { LD_PRELOAD: library },
      });
      expect([code, stderr]).toEqual([1, expect.stringContaining(`only root can change: ${library}.`)]);
      expect(snapshot(cwd)).toEqual(before);
      expect(findAccount(name)).toBeUndefined();
    },
  );
});

describe("service install --dry-run", () => {
  async function dryRun(args, agents = ["builder"]) {
    const cwd = scratch();
    const name = `wb${randomBytes(5).toString("hex")}`;
    await foundHome({
      dir: join(cwd, "H"),
      remotes: [],
      agents,
      humans: [{ name: "owner", passphrase: undefined }],
    });
    mkdirSync(join(cwd, "taken"));
    const before = snapshot(cwd);
    const places = ["--home", "H", "--name", name, "--program-dir", "program", "--state-dir", "state"];
    const result = await waybill(["service", "install", "--dry-run", ...places, ...args], { cwd });
    expect(snapshot(cwd)).toEqual(before);
    return { ...result, name };
  }

  test("shows each command and file, and changes nothing", async () => {
    const { code, stdout, name } = await dryRun([]);
    expect(code).toBe(0);
    expect(stdout).toContain(`Make the user ${name}-agent`);
    expect(stdout).toMatch(/\| .*(ExecStart|ProgramArguments)/);
    expect(existsSync(layoutOf(process.platform, { name }).unitFile)).toBe(false);
    expect((await dryRun(["--no-agent"])).stdout).not.toContain("-agent");
  });

  test.each([
    [["--name", "Way bill"], "--name takes"],
    [["--name", "root"], "is root or you"],
    [["--program-dir", "taken"], "was not made by waybill"],
    [["--state-dir", "taken"], "is never overwritten"],
    [["--state-dir", "program/state"], "must not lie in one another"],
    [["--state-dir", "H/inside"], "cannot be moved"],
    [["--state-dir", "two\nlines"], "holds a character"],
    [["--agent", "owner"], "--agent takes an agent"],
    [["--home", "taken"], "holds no waybill.json"],
    [[], "builder, tester", ["builder", "tester"]],
  ])("refuses %j", async (args, words, agents = undefined) => {
    expect(await dryRun(args, agents)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  });
});
