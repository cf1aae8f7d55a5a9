import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { foundHome } from "../../src/broker/home/init.ts";
import { startUpstream } from "../../src/cli/demo/upstream.ts";
import { Client, readIdentity } from "../../src/client/index.ts";
import { BIN, waybill } from "./cli.ts";
import { commitFiles, GIT_ENV, git, makeRepository, tempFolder, tryGit } from "./git.ts";

export const UPSTREAM_TOKEN = "planted-upstream-credential-7f3a";

const stateFolders = new Map();

/** Where the brokers of homes that lie side by side keep their default checkpoints, until the test ends. */
export function brokerStateOf(home) {
  const parent = dirname(home);
  if (!stateFolders.has(parent)) {
    stateFolders.set(parent, tempFolder());
    onTestFinished(() => void stateFolders.delete(parent));
  }
  return stateFolders.get(parent);
}

/** The built broker as a process of its own, ended with the test. */
export async function serve(home, { port = 0, env = {}, args = [] } = {}) {
  const child = spawn(process.execPath, [BIN, "serve", "--home", home, "--port", String(port), ...args], {
    env: { PATH: process.env.PATH, XDG_STATE_HOME: brokerStateOf(home), ...env },
  });
  const broker = { child, url: "", log: "", exited: once(child, "close"), stop };
  child.stderr.on("data", (text) => {
    broker.log += text;
  });
  async function stop(signal: NodeJS.Signals = "SIGTERM") {
    child.kill(signal);
    return (await broker.exited)[0];
  }
  onTestFinished(() => stop("SIGKILL"));
  for await (const line of createInterface({ input: child.stdout })) {
    broker.url = line.replace("listening on ", "");
    return broker;
  }
  await broker.exited;
  throw new Error(`the broker did not start: ${broker.log}`);
}

/** Asks until the answer is truthy. */
export async function eventually(ask, timeout = 30_000) {
  let answer: unknown;
  await expect.poll(async () => (answer = await ask()), { timeout, interval: 50 }).toBeTruthy();
  return answer;
}

export const codesOf = (result) => (result.json ?? result).reasons?.map(({ code }) => code);

/**
 * A repository behind an HTTP upstream that demands a credential, a home and a running broker.
 * Keys are left unsealed, which saves each signing command a third of a second.
 * `via` gives the URL that the broker uses for the upstream's, to put a proxy between them.
 */
export async function makeWorld({
  agents = ["builder"],
  humans = ["owner"],
  repository = {},
  settings = {},
  database = undefined,
  via = async (url) => url,
  env = {},
} = {}) {
  const dir = tempFolder();
  const repo = await makeRepository(repository);
  const upstream = await startUpstream({ root: repo.root, token: UPSTREAM_TOKEN });
  onTestFinished(() => upstream.close());
  const home = join(dir, "H");
  await foundHome({
    dir: home,
    database,
    agents,
    humans: humans.map((name) => ({ name, passphrase: undefined })),
    remotes: [{ name: "origin", url: `${await via(upstream.url)}/project.git`, credential: UPSTREAM_TOKEN }],
  });
  const identityOf = (name) => join(home, "identities", `${name}.json`);

  const world = {
    dir,
    home,
    repo,
    upstream,
    identityOf,
    broker: undefined,

    /** Merges members into waybill.json. */
    configure(members) {
      const file = join(home, "waybill.json");
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...members }));
    },
    /** On the same port as before, so that clones keep working. */
    async start(options = {}) {
      world.broker = await serve(home, {
        port: world.broker ? new URL(world.broker.url).port : 0,
        env,
        ...options,
      });
    },
    async restart(signal = "SIGKILL") {
      await world.broker.stop(signal);
      await world.start();
    },

    /** The built command as this identity, with a state folder of its own. */
    run(name, args, { cwd = dir, env: extra = {}, input = undefined } = {}) {
      const own = {
        WAYBILL_IDENTITY: identityOf(name),
        WAYBILL_URL: world.broker.url,
        XDG_STATE_HOME: join(dir, "state", name),
      };
      return waybill(args, { cwd, input, env: { ...GIT_ENV, ...own, ...extra } });
    },
    /** The same, with `--json`. */
    ask: (name, ...args) => world.run(name, [...args, "--json"]),
    /** The same, for a step that must succeed. */
    async must(name, ...args) {
      const result = await world.ask(name, ...args);
      expect(result.code, `${args.join(" ")}: ${result.stdout}${result.stderr}`).toBe(0);
      return result.json;
    },
    client: (name) => new Client(readIdentity(identityOf(name)), { url: world.broker.url }),

    /** Sends a handoff that pushes `src/**` to agent/KEY, claims it, and gives its clone. */
    async handoff(key, ...flags) {
      const usual = [
        ...(flags.includes("--push") ? [] : ["--push", `origin:agent/${key}`]),
        ...(flags.includes("--paths") ? [] : ["--paths", "src/**"]),
      ];
      await world.must(humans[0], "send", agents[0], `Do ${key}`, "--key", key, ...usual, ...flags);
      return (await world.must(agents[0], "claim", key, "--clone", key)).checkout.dir;
    },
    async push(work, files, ...options) {
      const commit = await commitFiles(work, files);
      return { commit, ...(await tryGit(work, ["push", ...options])) };
    },
    /** A branch's tip at the upstream, or undefined. */
    tip: async (branch) =>
      (await git(repo.bare, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`)) || undefined,
    /** Somebody else pushes to the upstream directly. */
    async moveUpstream(branch, files) {
      await git(repo.work, "fetch", "--quiet", "origin");
      await git(repo.work, "switch", "--quiet", "--detach", (await world.tip(branch)) ?? repo.head);
      const commit = await commitFiles(repo.work, files, "Somebody else's change");
      await git(repo.work, "push", "--quiet", "origin", `HEAD:refs/heads/${branch}`);
      return commit;
    },
    show: (key) => world.client(humans[0]).call("show", { key }),
    stateOf: async (key) => (await world.show(key)).state,
    reaches: (key, state) =>
      expect.poll(() => world.stateOf(key), { timeout: 30_000, interval: 50 }).toBe(state),
    async editRegistry(edit) {
      const registry = (await world.run(humans[0], ["registry", "export"])).json;
      edit(registry);
      writeFileSync(join(dir, "registry.json"), JSON.stringify(registry));
      return world.must(humans[0], "registry", "apply", "registry.json");
    },
    /** The exported chain, once the shipped verifier has passed it. */
    async receipts() {
      const { stdout } = await world.run(humans[0], ["receipts", "export"]);
      const verified = await world.run(
        humans[0],
        ["receipts", "verify", "-", "--key", join(home, "broker.pub.json")],
        { input: stdout },
      );
      expect(verified.code, verified.stdout + verified.stderr).toBe(0);
      return stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    },
  };
  world.configure(settings);
  await world.start();
  return world;
}
