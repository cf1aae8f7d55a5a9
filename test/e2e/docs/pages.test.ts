import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PAGES } from "../../../scripts/reference.js";
import { settingsSchema } from "../../../src/broker/home/settings.ts";
import { publicEntry } from "../../../src/node/key-file.ts";
import { parseRegistry } from "../../../src/protocol/registry.ts";
import { BIN, waybill } from "../../support/cli.ts";
import { approveWhatWaits } from "../../support/effect-worlds.ts";
import { GIT_ENV, tempFolder } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";
import { lacks } from "../setup/support.ts";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocksOf = (page, language) =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g"))].map(([, block]) => block);
const snippetOf = (page, language, about) => blocksOf(page, language).find((block) => block.includes(about));

test.each(Object.keys(PAGES))("%s is what the code gives; npm run docs rewrites it", (page) => {
  expect(read(page)).toBe(PAGES[page]);
});

test("every link leads somewhere, and the README lists every page", () => {
  const anchorsOf = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  for (const page of [...pages, "CHANGELOG.md", "examples/README.md"]) {
    for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      expect(existsSync(join(ROOT, target)), `${page}: ${link}`).toBe(true);
      if (anchor) expect(anchorsOf(read(target)), `${page}: ${link}`).toContain(anchor);
    }
    if (page.startsWith("docs/")) expect(read("README.md")).toContain(`(${page})`);
  }
});

test("every command and option that a page or a hint names exists", async () => {
  const named = new Map();
  for (const page of pages) {
    const text = read(page).replace(/waybill run (?=waybill)/g, "");
    for (const [, command, rest] of text.matchAll(/(?:^|`|\$ )waybill ([a-z]+)([^`\n#|]*)/gm)) {
      const options =
        rest
          .split(" -- ")[0]
          .replace(/"[^"]*"/g, "")
          .match(/(?<=[ [])--[a-z-]+/g) ?? [];
      named.set(command, [...(named.get(command) ?? []), ...options]);
    }
  }
  // It has no section of its own.
  named.delete("help");
  for (const [command, options] of named) {
    const sections = PAGES["docs/cli.md"]
      .split("\n### ")
      .filter((section) => new RegExp(`^${command}\\b`).test(section));
    expect(sections.length, command).toBeGreaterThan(0);
    const known = `${sections.join().match(/^\| `.*?`/gm)} --as --url --json --help`;
    for (const option of options) expect(known, `${command} ${option}`).toContain(option);
  }
  expect((await waybill(["send", "--help"])).stdout).toContain("Examples:");
});

test("the settings and policies on the pages are valid", () => {
  const blocks = ["states", "approvals", "tools", "operations", "notifications"]
    .flatMap((name) => blocksOf(`docs/${name}.md`, "json"))
    // Event files are not settings.
    .filter((block) => !block.includes("operation_id"))
    .map((block) => JSON.parse(block));
  expect(blocks.length).toBeGreaterThan(5);
  for (const block of blocks) {
    if (block.policy) parseRegistry(block);
    else settingsSchema.parse({ format: 1, broker: "b", database: "d", remotes: {}, ...block });
  }
});

test("the task that is handed out goes as its page says", async () => {
  const world = await makeWorld();
  mkdirSync(join(world.dir, "bin"));
  symlinkSync(BIN, join(world.dir, "bin/waybill"));
  const folders = { owner: world.dir, builder: world.dir };
  const steps = blocksOf("docs/handoffs.md", "console")
    .join("")
    .split(/^(?=\w+\$ )/m);
  expect(steps.length).toBeGreaterThan(15);
  for (const step of steps) {
    const [, name, line, shown] = /^(\w+)\$ (.*)\n([\s\S]*)/.exec(step);
    const env = {
      ...GIT_ENV,
      PATH: `${join(world.dir, "bin")}:${process.env.PATH}`,
      HOME: join(world.dir, name),
      WAYBILL_IDENTITY: world.identityOf(name),
      WAYBILL_URL: world.broker.url,
    };
    const { error, output } = await new Promise((resolve) =>
      execFile("sh", ["-c", `exec 2>&1; ${line}`], { cwd: folders[name], env }, (failure, stdout) =>
        resolve({ error: failure, output: stdout }),
      ),
    );
    if (line.startsWith("cd work")) folders[name] = join(world.dir, "work");
    if (shown === "") expect(error, `${line}: ${output}`).toBeNull();
    for (const expected of shown.split("\n").filter(Boolean)) {
      expect(output, line).toMatch(
        new RegExp(expected.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*")),
      );
    }
  }
});

test("the connector on its page is loaded from the settings, and its effect needs an approval", async () => {
  const world = await makeWorld();
  const notes = join(world.dir, "notes");
  installIn(world.home);
  writeFileSync(join(world.home, "note.mjs"), snippetOf("docs/library.md", "js", "paramsPayload"), {
    mode: 0o600,
  });
  world.configure({ connectors: [{ module: "note.mjs", options: { file: notes } }] });
  await world.restart("SIGTERM");
  await world.must("owner", "send", "builder", "Take a note", "--key", "memo", "--action", "note:jot");
  await world.must("builder", "claim", "memo");
  expect((await world.ask("builder", "propose", "memo", "jot", "--param", "word=hello")).code).toBe(3);
  expect(await approveWhatWaits(world, "memo")).toMatchObject({
    code: 0,
    review: expect.stringContaining("Write a note\n  | hello"),
  });
  expect([await world.stateOf("memo"), readFileSync(notes, "utf8")]).toEqual([
    "verified",
    expect.stringMatching(/^\w{64} hello\n$/),
  ]);
});

/** Runs the snippet that holds `about` in `dir`, as in a project that has installed the package. */
async function runSnippet(page, language, about, dir, edit = (text) => text) {
  const [program, ...args] =
    language === "js" ? [process.execPath, "--input-type=module", "-e"] : ["sh", "-ec"];
  const env = { PATH: process.env.PATH, HOME: dir };
  const snippet = edit(snippetOf(page, language, about));
  return (await promisify(execFile)(program, [...args, snippet], { cwd: dir, env })).stdout;
}

function installIn(dir) {
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "node_modules/waybill"));
  return dir;
}

test("the checker's and the library's snippets run as written", async () => {
  const dir = installIn(tempFolder());
  symlinkSync(join(ROOT, "examples"), join(dir, "examples"));
  const verdict = await runSnippet("docs/library.md", "sh", "waybill check", dir, (text) =>
    text.replace("waybill", `"${BIN}"`),
  );
  expect(JSON.parse(verdict).decision).toBe("ACCEPT");
  expect(await runSnippet("docs/library.md", "js", "openLedger", dir)).toBe("pushing\n");
  expect(await runSnippet("docs/library.md", "js", "openLedger", dir)).toBe("duplicate_idempotency_key\n");
});

test("the event log's snippet writes a file that status reads", async () => {
  const dir = installIn(tempFolder());
  await runSnippet("docs/states.md", "js", "EventLog", dir);
  const { json } = await waybill(["status", "events.ndjson", "--json"], { cwd: dir });
  expect(json.operations).toMatchObject([{ operation_id: "digest", state: "waiting" }]);
});

test("the snippet for keys signs a packet that the checker accepts under those keys", async () => {
  const dir = tempFolder();
  const { handoff } = JSON.parse(read("examples/packets/valid.json"));
  const unsigned = { ...handoff, authority: { ...handoff.authority, approvals: undefined } };
  writeFileSync(join(dir, "packet.json"), JSON.stringify({ handoff: unsigned }));
  const runnable = (text) => `export WAYBILL_PASSPHRASE=sealed\n${text.replace(/^waybill/gm, `"${BIN}"`)}`;
  await runSnippet("docs/library.md", "sh", "keygen", dir, runnable);
  const registry = JSON.parse(read("examples/registry.json"));
  for (const name of ["owner", "planner"])
    registry.agents[name].keys = [
      publicEntry(JSON.parse(readFileSync(join(dir, `${name}.key.json`), "utf8"))),
    ];
  writeFileSync(join(dir, "registry.json"), JSON.stringify(registry));
  const flags = ["--registry", "registry.json", "--workspace", join(ROOT, "examples/workspace")];
  expect((await waybill(["check", "packet.json", ...flags], { cwd: dir })).json).toMatchObject({
    decision: "ACCEPT",
  });
});

test("the OpenAI Agents snippet records a run through its approval", async () => {
  const world = await makeWorld();
  const dir = projectOfBuilder(world);
  // @openai/agents exports the core's Runner, with a provider of models that this scripted agent does not need.
  mkdirSync(join(dir, "node_modules/@openai"));
  symlinkSync(join(ROOT, "node_modules/@openai/agents-core"), join(dir, "node_modules/@openai/agents"));
  const triage = `
    import { Agent, setTracingDisabled, tool } from "@openai/agents";
    import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
    setTracingDisabled(true);
    const parameters = { type: "object", properties: {}, required: [], additionalProperties: false };
    const triage = new Agent({
      name: "triage",
      tools: [tool({ name: "refund", description: "", parameters, needsApproval: true, execute: () => "ok" })],
      model: new ScriptedModel([[functionCall("refund", {}, { callId: "1" })], [assistantMessage("Done.")]]),
    });`;
  await runSnippet("docs/agents.md", "js", "recordRun", dir, (text) => triage + text);
  const events = (await world.receipts()).flatMap(({ events = [] }) => events).map(({ event }) => event);
  expect(events.join(" ")).toMatch(/^delegated accepted waiting progress .*completed/);
});

/** A project that has installed the package, with the builder's identity in it. */
function projectOfBuilder(world) {
  const dir = installIn(tempFolder());
  const identity = JSON.parse(readFileSync(world.identityOf("builder"), "utf8"));
  writeFileSync(join(dir, "builder.json"), JSON.stringify({ ...identity, url: world.broker.url }), {
    mode: 0o600,
  });
  return dir;
}

async function expectVerifiedBy(language, about) {
  const world = await makeWorld();
  const dir = projectOfBuilder(world);
  writeFileSync(join(dir, "summary.md"), "Short.");
  await world.must("owner", "send", "builder", "Sum it up", "--key", "summary", "--expect", "summary.md");
  const here = (text) => text.replace("http://127.0.0.1:7420", world.broker.url);
  expect(await runSnippet("docs/library.md", language, about, dir, here)).toContain("verified");
  expect(await world.stateOf("summary")).toBe("verified");
}

test("the client's snippet gets its work verified", () => expectVerifiedBy("js", "claimHandoff"));

test.skipIf(lacks("/usr/bin/jq"))("the HTTP API's agent with curl gets its work verified", () =>
  expectVerifiedBy("sh", "curl"),
);
