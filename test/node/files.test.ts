import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeDurably, writeJson } from "../../src/node/files.ts";
import {
  isSealed,
  publicEntry,
  readKeyFile,
  sealKey,
  storedKeySchema,
  unsealKey,
} from "../../src/node/key-file.ts";
import { scratch } from "../support/cli.ts";
import { edited, entryOf, keyOf } from "../support/packets.ts";

test("a write that fails names its cause, and leaves all as it was", () => {
  const folder = scratch();
  writeFileSync(join(folder, "file"), "kept");
  mkdirSync(join(folder, "folder"));
  expect(() => writeDurably(join(folder, "file"), "new")).toThrow(/^cannot write .*already exists$/);
  expect(() => writeDurably(join(folder, "file/below"), "new")).toThrow(/^cannot write .*not a directory$/);
  expect(() => writeDurably(join(folder, "folder"), "new", { replace: true })).toThrow(/^cannot write /);
  expect(readdirSync(folder)).toEqual(["file", "folder"]);
  expect(readFileSync(join(folder, "file"), "utf8")).toBe("kept");
});

describe("key files", () => {
  const key = keyOf("owner");
  const sealed = sealKey(key, "caf\u00e9");

  test("a sealed key hides its seed, and opens under either spelling of its passphrase", () => {
    expect([isSealed(key), isSealed(sealed)]).toEqual([false, true]);
    expect(JSON.stringify(sealed)).not.toContain(key.private_key);
    expect(unsealKey(storedKeySchema.parse(sealed), "cafe\u0301")).toEqual(key);
    expect([publicEntry(key), publicEntry(sealed)]).toEqual([entryOf("owner"), entryOf("owner")]);
  });

  test.each([
    ["another passphrase", {}, "cafe"],
    ["another owner", { agent: "builder" }, "caf\u00e9"],
    ["a shortened tag", { "sealed.tag": sealed.sealed.tag.slice(0, 16) }, "caf\u00e9"],
  ])("it stays shut under %s", (_case, edits, passphrase) => {
    expect(() => unsealKey(edited(sealed, edits), passphrase)).toThrow(/^wrong passphrase for key owner-1/);
  });

  test("a key is read from a key file or an identity file, and a bad one names its field", () => {
    const file = join(scratch(), "key.json");
    const read = (content) => {
      writeJson(file, content, { replace: true });
      return readKeyFile(file);
    };
    expect([read(key), read({ token: "t", key: sealed })]).toEqual([key, sealed]);
    expect(() => read({ ...key, private_key: "short" })).toThrow(/private_key: expected 32 bytes/);
    expect(() => read(entryOf("owner"))).toThrow(/is not a private key/);
  });
});
