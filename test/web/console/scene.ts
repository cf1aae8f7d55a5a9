import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { commitFiles, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";

const CLI = `import { parseArgs } from "node:util";
import { run } from "./run.js";

const { values, positionals } = parseArgs({
  options: { verbose: { type: "boolean" } },
  allowPositionals: true,
});

await run(positionals, values);
`;

const CLI_WITH_FLAG = CLI.replace('"boolean" } }', '"boolean" }, version: { type: "boolean" } }')
  .replace('run.js";', 'run.js";\nimport { version } from "./version.js";')
  .replace("await run", "if (values.version) console.log(version);\nelse await run");

/** A broker with work in most states, all of it made as users would make it. */
export async function busyWorld() {
  const world = await makeWorld({
    agents: ["builder", "tester"],
    repository: { files: { "src/cli.js": CLI, "src/release.sh": "npm publish\n" } },
  });
  const [owner, tester] = [world.client("owner"), world.client("tester")];
  const send = (key, to, purpose, ...flags) =>
    world.must("owner", "send", to, purpose, "--key", key, ...flags);
  const pushing = (key) => ["--push", `origin:agent/${key}`, "--paths", "src/**"];
  const claim = async (key) => (await world.must("builder", "claim", key, "--clone", key)).checkout.dir;

  await send(
    "parse-options",
    "builder",
    "Parse options with the standard library",
    ...pushing("parse-options"),
  );
  const first = await claim("parse-options");
  const { commit } = await world.push(first, { "src/options.js": "export {};\n" });
  await world.must("owner", "approve", "parse-options", "--commit", commit);

  await send(
    "version-flag",
    "builder",
    "Add a --version flag that prints the package's version",
    ...pushing("version-flag"),
    "--after",
    "parse-options",
  );
  const work = await claim("version-flag");
  await world.push(work, { "README.md": "out of scope\n" });
  await tryGit(work, ["reset", "--hard", "HEAD^"]);
  await commitFiles(
    work,
    { "src/cli.js": CLI_WITH_FLAG, "src/version.js": 'export const version = "1.4.0";\n' },
    "Add --version",
  );
  chmodSync(join(work, "src/release.sh"), 0o755);
  symlinkSync("cli.js", join(work, "src/main.js"));
  await commitFiles(work, {}, "Make the release script executable");
  await tryGit(work, ["push"]);

  await send(
    "release-notes",
    "builder",
    "Write the release notes for 1.4",
    ...pushing("release-notes"),
    "--after",
    "version-flag",
  );
  await send("flaky-upload", "tester", "Find out why the upload test fails one run in ten");
  await world.must("tester", "claim", "flaky-upload");
  await world.must("tester", "ask", "flaky-upload", "May I raise the timeout to 30 seconds?");
  await send("retry-budget", "builder", "Give webhook retries a budget", ...pushing("retry-budget"));
  await claim("retry-budget");

  const delegate = (key, limits) =>
    owner.call("report", { key, event: "delegated", to: "tester", idempotent: true, limits });
  await delegate("nightly-audit", { ack_seconds: 1 });
  await delegate("load-test", { evidence_seconds: 1 });
  await tester.call("report", { key: "load-test", event: "accepted" });
  await world.reaches("load-test", "stuck");
  return world;
}
