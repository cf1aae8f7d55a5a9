import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isWithinLimits } from "../../../src/api/grant-limits.ts";
import { readSecrets } from "../../../src/cli/tool/options.ts";
import { schemaDefect, schemaFault } from "../../../src/connectors/http/body-schema.ts";
import { formOf } from "../../../src/connectors/http/form.ts";
import { redactor } from "../../../src/connectors/redact.ts";
import { argumentsToShow } from "../../../src/connectors/tool/arguments.ts";
import { fillCommand, parametersOf } from "../../../src/connectors/tool/command-line.ts";
import { redactorFor } from "../../../src/connectors/tool/launch.ts";
import { shortened, textIn, textPart } from "../../../src/connectors/tool/output.ts";
import { lapsesAt } from "../../../src/decide/core/operation.ts";
import { canonical } from "../../../src/protocol/canonical.ts";
import { DAY, MINUTE } from "../../../src/protocol/time.ts";
import { agentsReach } from "../../../src/wall/operators-files.ts";
import { scratch } from "../../support/cli.ts";

test.for([
  ["{program} x", /cannot be a parameter/],
  ["/bin/sh -c {code}", /as code/],
  ["/bin/bash -o pipefail -ec deploy_{x}", /as code/],
  ["/usr/bin/python3.11 -u {script}", /as code/],
  ["/usr/bin/python3 -W ignore {script}", /as code/],
  ["/bin/bash -eo pipefail {script}", /as code/],
  ["/usr/bin/node --env-file /opt/env {script}", /as code/],
  ["/usr/bin/deno run {script}", /as code/],
  ["/usr/bin/sed -e p -e {script} /srv/log", /as code/],
  ["/usr/bin/ssh web deploy {version}", /to a shell on the other machine/],
  ["/usr/bin/env A=1 sh -c {x}", /runs whatever/],
  ["/opt/deploy --{name}", /would name the option/],
  ["/opt/deploy {n:float}", /is not a type/],
  ["/opt/deploy {n:integer} {n:text}", /two types/],
])("the command %s is refused", ([command, fault]) => {
  expect(() => parametersOf(command.split(" "))).toThrow(fault);
});

test("a command's values are typed, stay in their words, and start no option", () => {
  const command = ["/bin/sh", "/opt/run.sh", "--n={n:number}", "{a}{b}", "{{.Name}}", "{}"];
  expect(parametersOf(command).properties).toEqual({
    n: { type: "number" },
    a: { type: "string" },
    b: { type: "string" },
  });
  expect(fillCommand(command, { n: -1, a: "{b} $&", b: "-x" }).slice(2)).toEqual([
    "--n=-1",
    "{b} $&-x",
    "{{.Name}}",
    "{}",
  ]);
  for (const b of ["-rf", "@/etc/passwd", "+!id", "a\0b", "x".repeat(200_000)])
    expect(() => fillCommand(command, { n: 1, a: "", b })).toThrow(/cannot|is over/);
});

test("the operator's own choices may be options, and may go through ssh", () => {
  const command = ["/usr/bin/ssh", "web", "deploy", "{mode:--dry-run|--apply}", "{build:integer}"];
  expect(parametersOf(command).required).toEqual(["mode", "build"]);
  expect(fillCommand(command, { mode: "--apply", build: 7 }).slice(3)).toEqual(["--apply", "7"]);
  expect(parametersOf(["/bin/bash", "-eo", "pipefail", "/opt/run", "{a}"]).required).toEqual(["a"]);
});

test("a secret is found as other languages escape it, in wrapped lines, and inside a longer value", () => {
  const secret = "made<up>&it's é/0123456789";
  const redact = redactor({ A: secret, DB: "Server=db;Password=made-up-1;", LOGIN: "me:made-up-2" });
  for (const text of [
    String.raw`made\u003cup\u003e\u0026it's é/0123456789`,
    String.raw`made<up>&it's \u00e9/0123456789`,
    String.raw`made<up>&it'\''s é/0123456789`,
    "made&lt;up&gt;&amp;it&#x27;s é/0123456789",
    "made%3cup%3e%26it%27s%20%c3%a9/0123456789",
    "made-up-1",
    "made-up-2",
  ])
    expect(redact(text), text).toBe("[secret removed]");
  const wrapped = (text, encoding) => Buffer.from(text).toString(encoding).replace(/.{76}/g, "$&\n");
  for (const encoding of ["base64", "hex"]) {
    const lines = wrapped(`${"-".repeat(encoding === "hex" ? 25 : 45)}${secret}`, encoding);
    for (const text of [lines, JSON.stringify(lines)])
      expect(redact(text), text).toContain("[secret removed]");
    const innocent = wrapped("x".repeat(2 ** 20), encoding);
    expect(redact(innocent) === innocent).toBe(true);
  }
});

test("a secret that is written into a command or an address is one too", () => {
  const command = [
    "/bin/curl",
    "-H",
    "Authorization: Bearer made-up-1",
    "--token",
    "made-up-2",
    "--password",
    "{p}",
  ];
  expect(redactorFor({ command })(command).slice(2)).toEqual([
    "Authorization: Bearer [secret removed]",
    "--token",
    "[secret removed]",
    "--password",
    "{p}",
  ]);
  const url = "https://example.com/mcp?api_key=made-up-3&set=projects";
  expect(redactorFor({ url })("no projects for made-up-3")).toBe("no projects for [secret removed]");
});

test("a secret is taken out in each usual spelling, and a plain setting is left", () => {
  const secret = 'p@ss/w"ord+é-0123456789';
  const redact = redactor({ A: secret, DB: "postgres://me:hunter%402@db/x", PIN: "4711", PORT: "5432" });
  const base64 = (text) => Buffer.from(text).toString("base64");
  const spellings = [secret, JSON.stringify(secret), encodeURIComponent(secret), "hunter@2", "4711"];
  for (const text of [...spellings, ...["", "a", "ab"].map((before) => base64(`${before}${secret}!`))])
    expect(redact(text), text).toMatch(/^.{0,4}\[secret removed\].{0,6}$/);
  expect(redact({ [secret]: [4711, "5432"] })).toEqual({ "[secret removed]": ["[secret removed]", "5432"] });
});

test("a review names every value, and no name can pass for another's path", () => {
  const values = { z: { "a.b": "1", a: { b: 1 } }, empty: [], to: [null, ""] };
  expect(argumentsToShow(values, { properties: { to: {} } }).map(Object.values)).toEqual([
    ["to[0]", "null", false],
    ["to[1]", "", true],
    ['z["a.b"]', "1", true],
    ["z.a.b", "1", false],
    ["empty", "[]", false],
  ]);
});

test("a long result keeps its ends within what the ledger takes, and says so", () => {
  const cut = shortened({ content: [textPart(`start${'"\n😀'.repeat(100_000)}end`)] });
  expect(canonical(cut).length).toBeLessThan(65_536);
  expect(textIn(cut)).toMatch(/^start.*end\n\[The result was too long/s);
});

test("a grant's limits take only values that are there, and of their type", () => {
  const limits = { equal: { to: ["pat"] }, at_most: { amount: 5 } };
  expect(isWithinLimits(limits, { to: ["pat"], amount: 5, note: "any" })).toBe(true);
  for (const change of [
    { to: "pat" },
    { to: ["pat", "sam"] },
    { amount: "1" },
    { amount: null },
    { amount: -1 },
    { amount: [1] },
    { amount: 10n ** 19n },
  ])
    expect(isWithinLimits(limits, { to: ["pat"], amount: 5, ...change })).toBe(false);
});

test("a program is not run from a checkout, through a link in one, or from where anybody writes", () => {
  const dir = scratch();
  for (const name of ["repo/.git", "ops", "open"]) mkdirSync(join(dir, name), { recursive: true });
  for (const name of ["repo/run", "ops/run", "open/run"]) writeFileSync(join(dir, name), "");
  chmodSync(join(dir, "open"), 0o777);
  symlinkSync("../ops/run", join(dir, "repo/link"));
  symlinkSync("../repo/link", join(dir, "ops/through"));
  const reach = (name, folders = []) => agentsReach(join(dir, name), folders);
  expect(reach("ops/run")).toBeUndefined();
  for (const name of ["repo/run", "repo/link", "ops/through"]) expect(reach(name)).toContain("checkout");
  expect(reach("open/run")).toContain("every user");
  expect(reach("ops/run", [join(dir, "ops")])).toContain("through a tool");
});

test("a file of secrets is read as people write it, and never quoted", () => {
  const envFile = join(scratch(), "tool.env");
  const read = (text) => {
    writeFileSync(envFile, text);
    return readSecrets({ envFile }).secrets;
  };
  expect(read('\ufeff# Mail\r\nexport A="x #1"\r\n  \r\n  # Indented\r\nB = y=z # note\r\nC="1\n2"')).toEqual(
    {
      A: "x #1",
      B: "y=z",
      C: "1\n2",
    },
  );
  expect(read("A= # none\nB='\u0024{C}'\n#D=1")).toEqual({ A: "", B: "\u0024{C}" });
  const cutShort = [
    "A=made#up",
    'A="made\\"up"',
    'A="made\nB=1',
    'A={"a":"made#up"}',
    "A=“made”",
    "A=\u0024{B}made",
  ];
  for (const text of ["", "A=1\nmade-up", '{"A": "made-up"}', "A=1\nmade-up-token\nB=2\n", ...cutShort])
    expect(() => read(text), text).toThrow(/^(?!.*made).*(NAME=value|in single quotes)/);
});

const faultOf = (schema, body) => schemaFault({ schema: canonical(schema), body });

test.for([
  [{ format: "email", example: "a@b.example", "x-note": 1 }, "pat@example.com", "pat"],
  [{ type: "string", format: "currency", nullable: true }, null, 1],
  [{ items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", "b"]],
  [{ $ref: "#/definitions/small" }, 1, 9],
  [{ type: "integer", format: "int64" }, 1234567890123456789n, 1.5],
  [{ const: 1234567890123456789n }, 1234567890123456789n, 1234567890123456788n],
  [{ maximum: 9223372036854775807n }, 9223372036854775806n, 9223372036854775808n],
])("an API's own schema works: %#", ([member, good, bad]) => {
  for (const $schema of [undefined, "http://json-schema.org/draft-07/schema#"]) {
    const schema = { $schema, properties: { a: member }, definitions: { small: { maximum: 5 } } };
    expect(faultOf(schema, { a: good })).toBeUndefined();
    expect(faultOf(schema, { a: bad })).toMatch(/^params\/a /);
    expect(faultOf(schema, { a: good, b: 1 })).toMatch(/properties: b$/);
  }
});

test("a bad schema is named, unless it is a server's own", () => {
  for (const bad of [{ type: "text" }, { maximun: 1 }, { $ref: "#/nowhere" }, { pattern: "(" }]) {
    expect(schemaDefect(canonical({ properties: { a: bad } }))).toBeTruthy();
    expect(schemaFault({ schema: canonical(bad), body: {}, isForeign: true })).toBeUndefined();
  }
});

test("a form spells objects, lists and empty values as APIs read them", () => {
  const body = { meta: { order: 17, none: null }, items: [{ id: "a" }], to: ["x", "y"], note: "", tags: [] };
  expect(decodeURIComponent(formOf(body, false))).toBe(
    "items[0][id]=a&meta[none]=&meta[order]=17&note=&tags=&to[]=x&to[]=y",
  );
  expect(formOf({ to: ["x", "y"] }, true)).toBe("to=x&to=y");
  expect(() => formOf({ meta: { "a][b": 1 } }, false)).toThrow(/bracket/);
});

test("a call's own handoff closes once it is idle, and never while it waits or its outcome is unknown", () => {
  const terms = { ticketless: { isOneOff: true }, expiresAt: 30 * DAY };
  const idle = { terms, status: { since: DAY }, history: { attempt: {} } };
  expect(lapsesAt(idle)).toBe(DAY + 10 * MINUTE);
  for (const open of [{ stages: [{}] }, { intent: { unknown: true } }, { doubts: [{}] }])
    expect(lapsesAt({ ...idle, ...open })).toBe(30 * DAY);
});
