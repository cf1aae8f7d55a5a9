import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { EffectRefusal } from "../../../src/connectors/connector.ts";
import { isBranchName } from "../../../src/connectors/git/branch-name.ts";
import { FormatError } from "../../../src/connectors/git/byte-reader.ts";
import { FLUSH, PktReader, pktLine, pktSection, sideBand } from "../../../src/connectors/git/pkt-line.ts";
import { assertGitVersion } from "../../../src/connectors/git/remote.ts";
import { readPushRequest } from "../../../src/connectors/git/serve/receive-pack.ts";
import { tempFolder, tryGit } from "../../support/git.ts";
import { refusalOf } from "./harness.ts";

const SEEDED = { seed: 20_270_102, numRuns: 300 };
const [OLD, NEW] = ["0".repeat(40), "a".repeat(40)];
const COMMAND = `${OLD} ${NEW} refs/heads/work`;
const request = (...parts) => readPushRequest(Readable.from(parts));
const asking = (capabilities) => request(pktSection([`${COMMAND}\0 ${capabilities}`]));

function* inChunks(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

describe("pkt-lines", () => {
  test("payloads and what follows them come back, however the stream is cut", async () => {
    const property = fc.asyncProperty(
      fc.array(fc.uint8Array()),
      fc.uint8Array(),
      fc.integer({ min: 1, max: 40 }),
      async (payloads, tail, size) => {
        const reader = new PktReader(inChunks(Buffer.concat([...payloads.map(pktLine), FLUSH, tail]), size));
        expect(await Readable.from(reader.packets()).toArray()).toEqual(
          payloads.map((bytes) => Buffer.from(bytes)),
        );
        expect(await buffer(reader.rest())).toEqual(Buffer.from(tail));
      },
    );
    await fc.assert(property, SEEDED);
  });

  test("a section that is cut anywhere is an error", async () => {
    const property = fc.asyncProperty(fc.array(fc.string()), fc.nat(), async (lines, at) => {
      const whole = pktSection(lines);
      await expect(new PktReader([whole.subarray(0, at % whole.length)]).section(1e6)).rejects.toThrow(
        FormatError,
      );
    });
    await fc.assert(property, SEEDED);
  });

  test.each(["0001", "0003", "fff1", "-004", "0x10", " 008", "PACK"])("%s is no length", async (header) => {
    const reader = new PktReader([Buffer.from(header), Buffer.alloc(70_000), FLUSH]);
    await expect(reader.packets().next()).rejects.toThrow("not in git's protocol");
  });

  test.each([0, 65_515, 65_516, 200_000])("a band carries %i bytes", async (length) => {
    const bytes = Buffer.alloc(length, "abc");
    expect((await buffer(new PktReader([sideBand(1, bytes), FLUSH]).data())).equals(bytes)).toBe(true);
  });
});

describe("a push request", () => {
  test("gives its commands, options and pack, past shallow lines", async () => {
    const commands = pktSection([
      `shallow ${NEW}`,
      `${COMMAND}\0 push-options`,
      `${NEW} ${OLD} refs/tags/v1`,
    ]);
    const push = await request(commands, pktSection(["wait"]), Buffer.from("PACK"));
    expect(push.commands).toEqual([
      { old: OLD, new: NEW, ref: "refs/heads/work" },
      { old: NEW, new: OLD, ref: "refs/tags/v1" },
    ]);
    expect(push.options).toEqual(["wait"]);
    expect(String(await buffer(push.pack))).toBe("PACK");
    expect(await request(FLUSH)).toBeUndefined();
  });

  test("is answered only in the ways that it asked for", async () => {
    const answer = (push) =>
      String(
        Buffer.concat([push.keepAlive(), push.note("a\nb"), push.report([{ ref: "r", refusal: "no\nway" }])]),
      );
    const report = "000eunpack ok\n0010ng r no way\n0000";
    expect(answer(await asking("report-status side-band-64k"))).toBe(
      `0005\x010009\x02a\nb\n0027\x01${report}0000`,
    );
    expect(answer(await asking("report-status"))).toBe(report);
    expect(answer(await asking(""))).toBe("");
  });

  test("is refused by name when it is SHA-256, malformed or endless", async () => {
    const codeOf = async (lines) => (await refusalOf(request(pktSection(lines)))).code;
    expect(await codeOf([`${"0".repeat(64)} ${"a".repeat(64)} refs/heads/work`])).toBe(
      "object_format_unsupported",
    );
    expect(await codeOf([`${OLD} refs/heads/work`])).toBe("pack_invalid");
    expect(await codeOf(Array(20_000).fill(COMMAND))).toBe("pack_invalid");
  });

  test("with any bytes changed, is read or refused, and never crashes", async () => {
    const whole = Buffer.concat([pktSection([`${COMMAND}\0 push-options`]), pktSection(["wait"])]);
    const edits = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(edits, async (changes) => {
      const bytes = Buffer.from(whole);
      for (const [at, byte] of changes) bytes[at] = byte;
      const result = await request(bytes).catch((error) => error);
      if (result instanceof Error) expect(result).toBeInstanceOf(EffectRefusal);
      else
        for (const command of result?.commands ?? [])
          expect(command.old + command.new).toMatch(/^[0-9a-f]{80}$/);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 2_000 });
  });
});

test("a branch name is what git says it is", async () => {
  const unit = fc.constantFrom(..."aaaab///..@{-é", ".lock", "HEAD", ..." ~^:?*[\\\x7f\n");
  const names = [
    ...fc.sample(fc.string({ unit, maxLength: 4 }), SEEDED),
    "HEAD",
    "@",
    "a/HEAD",
    "a.lock/b",
    "a./b",
    "a@{b",
    "a/-b",
  ];
  const outside = tempFolder();
  for (const name of new Set(names)) {
    const { code } = await tryGit(outside, ["check-ref-format", "--branch", name]);
    expect(isBranchName(name), JSON.stringify(name)).toBe(code === 0);
  }
});

describe("git's version", () => {
  afterEach(() => vi.unstubAllEnvs());

  test("must be 2.38 or later", async () => {
    await assertGitVersion();
    const folder = tempFolder();
    vi.stubEnv("PATH", folder);
    await expect(assertGitVersion()).rejects.toThrow("could not run git");
    writeFileSync(join(folder, "git"), "#!/bin/sh\necho git version 2.37.1\n", { mode: 0o755 });
    await expect(assertGitVersion()).rejects.toThrow("found git version 2.37.1");
  });
});
