import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const BIN = fileURLToPath(new URL("../../dist/bin/waybill.cjs", import.meta.url));

/** A folder that is removed when the running test ends. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "waybill-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function jsonIn(output) {
  try {
    return JSON.parse(output);
  } catch {
    return undefined;
  }
}

/** Runs the built command with none of the caller's variables, and an empty home unless `env` names one. */
export async function waybill(
  args,
  { cwd, env, input }: { cwd?: string; env?: object; input?: string } = {},
) {
  const home = mkdtempSync(join(tmpdir(), "waybill-home-"));
  try {
    const child = spawn(process.execPath, [BIN, ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: home, ...env },
    });
    // A command may exit without reading its input.
    child.stdin.on("error", () => {}).end(input);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { code, stdout, stderr, json: jsonIn(stdout) };
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
