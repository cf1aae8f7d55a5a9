import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { WaybillError } from "../../protocol/errors.ts";
import { paint, say } from "../output.ts";
import { startUpstream } from "./upstream.ts";

export type DemoIdentity = "operator" | "owner" | "builder" | "colleague";

export interface Ran {
  actor: DemoIdentity;
  /** As a person would type it. */
  line: string;
  code: number;
  output: string;
}

const COLOURS = { operator: "blue", owner: "magenta", builder: "cyan", colleague: "yellow" } as const;

/** Git's account of what it sent says nothing about the barrier. */
const CHATTER = /^(To http|error: failed to push|hint:|\s*$)/;

const spell = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word}'`);

/** A temporary folder with a real upstream and a real broker, and the means to narrate what is done there. */
export class Scene {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "waybill-demo-")));
  readonly transcript: Ran[] = [];
  readonly #token = randomBytes(16).toString("hex");
  readonly #passphrase = randomBytes(16).toString("hex");
  readonly #isSilent: boolean;
  #steps = 0;
  #upstream: Awaited<ReturnType<typeof startUpstream>> | undefined;
  #broker: { child: ChildProcess; url: string } | undefined;

  constructor({ silent }: { silent: boolean }) {
    this.#isSilent = silent;
  }

  get upstreamUrl(): string {
    return `${this.#upstream?.url}/project.git`;
  }

  say(line: string): void {
    if (!this.#isSilent) say(line);
  }

  step(title: string): void {
    this.say(`\n${paint("bold", `${++this.#steps}. ${title}`)}`);
  }

  remark(line: string): void {
    this.say(paint("dim", `   ${line}`));
  }

  write(file: string, content: string): void {
    mkdirSync(dirname(join(this.dir, file)), { recursive: true });
    writeFileSync(join(this.dir, file), content);
  }

  /** Only the owner has a passphrase, and nobody but the broker is given the upstream's token. */
  #start(actor: DemoIdentity, [program = "", ...args]: string[], cwd: string) {
    const name = actor === "builder" ? "builder" : "owner";
    const env = {
      PATH: process.env.PATH,
      HOME: join(this.dir, "homes", actor),
      GIT_CONFIG_GLOBAL: devNull,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_TERMINAL_PROMPT: "0",
      ...Object.fromEntries(
        ["AUTHOR", "COMMITTER"].flatMap((role) => [
          [`GIT_${role}_NAME`, actor],
          [`GIT_${role}_EMAIL`, `${actor}@example.com`],
        ]),
      ),
      WAYBILL_IDENTITY: join(this.dir, "H", "identities", `${name}.json`),
      WAYBILL_URL: this.#broker?.url,
      WAYBILL_PASSPHRASE: name === "owner" ? this.#passphrase : undefined,
    };
    const command = program === "waybill" ? [process.execPath, process.argv[1] ?? ""] : [program];
    return spawn(command[0] ?? "", [...command.slice(1), ...args], {
      cwd: join(this.dir, cwd),
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
  }

  /** Runs a command without showing it. */
  async run(actor: DemoIdentity, words: string[], cwd = "."): Promise<Ran> {
    const child = this.#start(actor, words, cwd);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { actor, line: words.map(spell).join(" "), code, output: stdout + stderr };
  }

  /** A step that must succeed and is not worth showing. Gives its output. */
  async quietly(actor: DemoIdentity, words: string[], cwd = "."): Promise<string> {
    return this.expect(await this.run(actor, words, cwd), 0).output.trim();
  }

  /** The demo shows only what happened, so it stops if that is not what it is about to claim. */
  expect(ran: Ran, code: number, pattern = /^/): Ran {
    if (ran.code === code && pattern.test(ran.output)) return ran;
    throw new WaybillError(
      "demo_failed",
      `${ran.line} should have exited ${code} with ${pattern}, but exited ${ran.code}: ${ran.output}`,
    );
  }

  /** `only` picks the lines of output that matter. */
  show(ran: Ran, only = /^/): Ran {
    this.transcript.push(ran);
    this.say(`   ${paint(COLOURS[ran.actor], `${ran.actor} $`)} ${ran.line}`);
    const lines = ran.output.split("\n").filter((line) => !CHATTER.test(line) && only.test(line));
    for (const line of lines) this.say(`     ${line.trimEnd()}`);
    return ran;
  }

  async play(
    actor: DemoIdentity,
    words: string[],
    step: { cwd?: string; code?: number; says?: RegExp; only?: RegExp } = {},
  ): Promise<Ran> {
    return this.show(
      this.expect(await this.run(actor, words, step.cwd), step.code ?? 0, step.says),
      step.only,
    );
  }

  async commit(
    actor: DemoIdentity,
    cwd: string,
    file: string,
    content: string,
    message: string,
  ): Promise<string> {
    this.write(join(cwd, file), content);
    await this.quietly(actor, ["git", "add", "--all"], cwd);
    await this.quietly(actor, ["git", "commit", "--quiet", "--message", message], cwd);
    return this.quietly(actor, ["git", "rev-parse", "HEAD"], cwd);
  }

  /** Read from the upstream's own disk. */
  tipOf(branch: string): Promise<string> {
    return this.quietly(
      "operator",
      ["git", "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`],
      "upstream/project.git",
    );
  }

  async open(): Promise<void> {
    await this.quietly("colleague", [
      "git",
      "init",
      "--quiet",
      "--bare",
      "--initial-branch=main",
      "upstream/project.git",
    ]);
    await this.quietly("colleague", ["git", "init", "--quiet", "--initial-branch=main", "colleague"]);
    await this.commit("colleague", "colleague", "src/cli.js", 'console.log("hello");\n', "Start the project");
    await this.quietly("colleague", ["git", "push", "../upstream/project.git", "main"], "colleague");
    this.#upstream = await startUpstream({ root: join(this.dir, "upstream"), token: this.#token });
    this.write("token", this.#token);

    this.step("A repository demands a token. The broker gets it, and the agent does not");
    const options = `--home H --remote origin=${this.upstreamUrl} --credential-file token --agent builder --human owner --yes`;
    await this.play("operator", ["waybill", "init", ...options.split(" ")], { only: /^Made/ });
    await this.serve();
  }

  async serve(): Promise<void> {
    const words = [
      "waybill",
      "serve",
      "--home",
      "H",
      "--port",
      this.#broker ? new URL(this.#broker.url).port : "0",
    ];
    const child = this.#start("operator", words, ".");
    const complaint = text(child.stderr);
    for await (const line of createInterface({ input: child.stdout })) {
      this.#broker = { child, url: line.replace("listening on ", "") };
      this.show({ actor: "operator", line: `${words.join(" ")} &`, code: 0, output: line });
      return;
    }
    throw new WaybillError("demo_failed", `the broker did not start: ${await complaint}`);
  }

  async stopBroker(signal: NodeJS.Signals): Promise<void> {
    const child = this.#broker?.child;
    if (child?.kill(signal)) await once(child, "exit");
  }

  async close(): Promise<void> {
    await this.stopBroker("SIGTERM");
    await this.#upstream?.close();
    rmSync(this.dir, { recursive: true, force: true });
  }
}
