import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { newToken } from "../../src/node/crypto.ts";
import { makePerson, outputOf } from "../support/person.ts";

const RUN_WALL = fileURLToPath(new URL("run-wall.js", import.meta.url));

export const ORIGIN = "https://forge.invalid/team/project.git";
export const WALL_TOKEN = "made-up-run-token-5d20";

/** A person with a checkout at ~/project, and ways to run things behind its wall. No broker listens by default. */
export async function makeDesk({ files = { "README.md": "# Project\n" } } = {}) {
  const person = makePerson();
  const checkout = join(person.home, "project");
  person.write({
    ".gitconfig": "[user]\nname = Pat Example\nemail = pat@example.com\n[init]\ndefaultBranch = main\n",
    ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`project/${name}`, content])),
  });
  await person.sh(`git init -q; git remote add origin ${ORIGIN}; git add -A; git commit -qm Start`, checkout);
  let jobs = 0;

  const desk = {
    ...person,
    checkout,
    options: {
      checkout,
      hidden: [join(person.home, "broker")],
      broker: {
        url: "http://127.0.0.1:7420",
        gitUrl: "http://127.0.0.1:7420/git/project.git",
        token: WALL_TOKEN,
        originUrls: [],
      },
      allowedHostsFile: join(person.home, "broker/allowed-hosts"),
    },
    outside: (script, cwd = checkout) => person.sh(script, cwd),
    read: (name) => readFileSync(join(checkout, name), "utf8"),
    has: (name) => existsSync(join(checkout, name)),
    appears: (name) => expect.poll(() => desk.has(name), { timeout: 60_000, interval: 20 }).toBe(true),

    /** The command that runs a script or a list of words behind the wall, and a reader of what the wall answered. */
    job(script, { probe, without, ...options } = {}) {
      const file = join(person.dir, `job-${++jobs}`);
      const command = typeof script === "string" ? ["bash", "-c", script] : script;
      writeFileSync(
        file,
        JSON.stringify({ options: { ...desk.options, command, ...options }, probe, without }),
      );
      const answer = () =>
        existsSync(`${file}.answer`) ? JSON.parse(readFileSync(`${file}.answer`, "utf8")) : {};
      return { command: [process.execPath, RUN_WALL, file], answer };
    },
    begin(script, { env, input, ...options } = {}) {
      const { command, answer } = desk.job(script, options);
      const child = person.start(command, { cwd: checkout, env });
      return { child, answer, ended: outputOf(child, input).then((output) => ({ ...output, ...answer() })) };
    },
    inside: (script, options = {}) => desk.begin(script, options).ended,
    /** For a script that must succeed. */
    async must(script, options = {}) {
      const result = await desk.inside(typeof script === "string" ? `set -e; ${script}` : script, options);
      expect(result.code, JSON.stringify(result)).toBe(0);
      return result;
    },
  };
  return desk;
}

/** For a script inside: goes on once the test has made a file in the checkout. */
export const until = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** Has the world's broker be the desk's, under a claim on a handoff that pushes feat/x. */
export async function connectToBroker(desk, world) {
  await world.editRegistry((registry) => {
    Object.assign(registry, JSON.parse(JSON.stringify(registry).replaceAll('"agent/**"', '"feat/**"')));
  });
  await world.must(
    "owner",
    "send",
    "builder",
    "Do it",
    "--key",
    "task",
    "--push",
    "origin:feat/x",
    "--paths",
    "**",
  );
  const claim = { token: newToken("ct") };
  await world.client("builder").call("claim", { key: "task", claim_token: claim.token });
  const { url } = world.broker;
  desk.options.broker = { url, gitUrl: `${url}/git/task/origin.git`, token: claim.token, originUrls: [] };
  desk.write({ "project/.git/agent.json": readFileSync(world.identityOf("builder"), "utf8") });
  desk.options.extraVariables = {
    WAYBILL_IDENTITY: join(desk.checkout, ".git/agent.json"),
    WAYBILL_CLAIM_TOKEN: claim.token,
  };
  await desk.reach(url);
}

/** Starts a server that the desk can reach, and gives its port. */
export async function serving(desk, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  await desk.reach(`http://localhost:${server.address().port}`);
  return server.address().port;
}

/** A made-up certificate, and the file in the desk's home that holds it. */
export function certificateFor(desk, name) {
  const [key, file] = ["key.pem", "cert.pem"].map((each) => join(desk.home, each));
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=${name} -addext subjectAltName=DNS:${name}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", file], { stdio: "ignore" });
  return { key: readFileSync(key), cert: readFileSync(file), file };
}
