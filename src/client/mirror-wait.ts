import { createInterface } from "node:readline";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { Transport } from "./transport.ts";

/**
 * Waits while the broker makes its first copy of a repository. Git can show nothing during that wait, and a
 * proxy in front of the broker would cut so silent a request.
 */
export async function waitForMirror(gitUrl: string, token: string, onProgress?: (line: string) => void) {
  try {
    const input = await new Transport(gitUrl, token).stream({ method: "GET", path: "/mirror" });
    for await (const line of createInterface({ input })) {
      const { progress, refusal } = JSON.parse(line);
      if (refusal)
        throw new WaybillError("git_failed", `the broker cannot copy the repository: ${printable(refusal)}`);
      onProgress?.(`The broker is copying the repository. ${printable(progress)}`);
    }
  } catch (error) {
    // Whatever else ends this request meets git's too, and git then gives the reason.
    if (error instanceof WaybillError && error.code === "git_failed") throw error;
  }
}
