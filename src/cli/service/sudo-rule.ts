import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { perform } from "./steps.ts";

/** A faulty rule would lock everybody out of sudo. It is checked as a file, since sudo-rs reads none from a socket. */
export function assertSudoAccepts(rule: string): void {
  const folder = mkdtempSync(join(tmpdir(), "waybill-"));
  try {
    writeFileSync(join(folder, "rule"), rule, { mode: 0o440 });
    perform({ run: ["visudo", "-c", "-f", join(folder, "rule")] });
  } catch (cause) {
    throw new WaybillError(
      "service_failed",
      `nothing was changed, because sudo does not accept the rule that lets you start the agent (${causeOf(cause)}). With sudo-rs, it needs version 0.2.4 or later. Upgrade sudo, or add --no-agent`,
      { cause },
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}
