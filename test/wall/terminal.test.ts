import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { PYTHON } from "../e2e/setup/support.ts";
import { lacksWall } from "../support/person.ts";
import { makeDesk, until, WALL_TOKEN } from "./support.ts";

/** Runs the script behind the wall on a real terminal, from a shell that says how the terminal was left. */
function onTerminal(desk, script, after = "") {
  const { command, answer } = desk.job(script);
  const shell = `stty rows 30 cols 100; was=$(stty -g); echo "outer $(tty)."; "$@" ${after}; code=$?
    for _ in $(seq 200); do [ "$(stty -g)" = "$was" ] && echo restored && break; sleep 0.05; done; exit $code`;
  const pty = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
  const words = desk.words([PYTHON, "-c", pty, "bash", "-c", shell, "bash", ...command]);
  const child = spawn(words[0], words.slice(1), { cwd: desk.checkout, env: desk.env, detached: true });
  onTestFinished(() => void (child.exitCode === null && process.kill(-child.pid, "SIGKILL")));
  const terminal = {
    answer,
    screen: "",
    type: (keys) => child.stdin.write(keys),
    shows: (text) => expect.poll(() => terminal.screen, { timeout: 30_000, interval: 20 }).toContain(text),
    outer: () => /outer (\S+)\./.exec(terminal.screen)[1],
    exited: once(child, "close").then(([code]) => code),
  };
  child.stdout.setEncoding("utf8").on("data", (text) => {
    terminal.screen += text;
  });
  return terminal;
}

function descendantsOf(pid) {
  const tasks = existsSync(`/proc/${pid}`) ? readdirSync(`/proc/${pid}/task`) : [];
  const children = tasks.flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

describe.skipIf(lacksWall)("the wall's terminal", () => {
  test("has colours, /dev/tty, a size that follows, Ctrl-C and the exit code", async () => {
    const desk = await makeDesk();
    const terminal = onTerminal(
      desk,
      `git log --oneline -1 | cat; git --no-pager log --oneline -1; echo "size $(stty size)"
      read -p "name? " name </dev/tty; echo "hello $name" >/dev/tty
      trap 'echo "resized $(stty size)"' WINCH; trap 'seq 20000; echo interrupted; exit 7' INT
      echo ready; while :; do sleep 0.05; done`,
    );
    await terminal.shows("name? ");
    expect(terminal.screen).toContain("\x1b[33m");
    expect(terminal.screen).toContain("size 30 100");
    terminal.type("Pat\r");
    await terminal.shows("hello Pat\r\nready");
    await desk.outside(`stty -F ${terminal.outer()} rows 40 cols 132`);
    await terminal.shows("resized 40 132");
    terminal.type("\x03");
    expect(await terminal.exited).toBe(7);
    expect(terminal.screen).toContain("19999\r\n20000\r\ninterrupted\r\nrestored");
  });

  test("is its own, and a stream that was redirected stays so", async () => {
    const desk = await makeDesk();
    const terminal = onTerminal(
      desk,
      `echo oops >&2; echo "device $(stat -Lc %T /dev/stdin)"; sleep 60`,
      "2>../errors",
    );
    await terminal.shows("device ");
    const outer = await desk.outside(`stat -c %T ${terminal.outer()}`);
    expect(terminal.screen).not.toContain(`device ${outer}\r`);
    terminal.type("\x03");
    expect(await terminal.exited).toBe(130);
    expect(desk.read("../errors")).toBe("oops\n");
  });

  test("is not handed over when only some streams are terminals", async () => {
    const desk = await makeDesk();
    const script = `[ -t 0 ] || [ -t 2 ] || echo "no terminal" >&2; read line; echo "$line"`;
    const terminal = onTerminal(desk, script, "| tr a-z A-Z");
    await terminal.shows("no terminal");
    terminal.type("typed\r");
    expect(await terminal.exited).toBe(0);
    expect(terminal.screen).toContain("TYPED");
  });

  test("with pipes, bytes, arguments and exit codes pass unchanged", async () => {
    const desk = await makeDesk();
    const odd = `it's "$HOME" !\n*`;
    const script = 'cat; printf %s "$1" >&2; exit 3';
    const result = await desk.inside(["sh", "-c", script, "sh", odd], { input: "a\r\nb\x03\n" });
    expect(result).toMatchObject({ code: 3, exitCode: 3, stdout: "a\r\nb\x03\n", stderr: odd });
    expect(await desk.inside(["no-such-program"])).toMatchObject({
      code: 127,
      stderr: expect.stringContaining("no-such-program: not found"),
    });
  });

  test("a signal to the run reaches the command", async () => {
    const desk = await makeDesk();
    const run = desk.begin(`trap 'echo tidied; exit 5' TERM; touch ready; ${until("never")}`);
    await desk.appears("ready");
    process.kill(run.answer().pid, "SIGTERM");
    expect(await run.ended).toMatchObject({ code: 5, stdout: "tidied\n" });
  });

  test("no token is on a command line, and kill -9 leaves no process, placeholder or raw terminal", async () => {
    const desk = await makeDesk();
    const listing = () => desk.outside("find . | sort");
    const before = await listing();
    const terminal = onTerminal(
      desk,
      `setsid sleep 600 & trap '' HUP TERM; echo "$HTTP_PROXY ready"; sleep 600`,
    );
    await terminal.shows(" ready");
    const { pid } = terminal.answer();
    const processes = descendantsOf(pid);
    const commandLines = processes.map((each) => readFileSync(`/proc/${each}/cmdline`, "utf8"));
    const folder = readlinkSync(
      `/proc/${processes[commandLines.findIndex((line) => line.includes("keeper.cjs"))]}/cwd`,
    );
    expect(commandLines.filter((line) => line.startsWith("sleep")).length).toBeGreaterThan(0);
    for (const token of [WALL_TOKEN, /:(\w+)@/.exec(terminal.screen)[1]])
      expect(commandLines.join()).not.toContain(token);
    expect(await listing()).toBe(before);

    process.kill(pid, "SIGKILL");
    await terminal.shows("restored");
    await expect.poll(() => processes.filter(isRunning), { timeout: 30_000 }).toEqual([]);
    expect(await listing()).toBe(before);
    expect(existsSync(folder)).toBe(false);
  });
});
