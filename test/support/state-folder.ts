import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Keeps the checkpoints of brokers that run inside a test's own process out of the real home folder. */
export function setup() {
  const folder = mkdtempSync(join(tmpdir(), "waybill-state-"));
  process.env.XDG_STATE_HOME = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
