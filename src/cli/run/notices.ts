// What `waybill run` says. All of it goes to standard error, since standard output is the command's.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { OperationView } from "../../api/views.ts";
import { isDeletion } from "../../api/wording.ts";
import { printable } from "../../protocol/printable.ts";
import type { SetAside } from "../../wall/options.ts";
import { realOf, shellWord } from "../../wall/paths.ts";

const MOST_NAMED = 10;

export function tell(...lines: string[]): void {
  for (const line of lines) process.stderr.write(`waybill: ${printable(line)}\n`);
}

/** What a command needs in order to find this home. */
export function homeFlagFor(home: string): string {
  const usual = process.env.WAYBILL_HOME || join(homedir(), ".waybill");
  return realOf(home) === realOf(usual) ? "" : ` --home ${shellWord(home)}`;
}

function firstOf(lines: string[]): string[] {
  const more = lines.length - MOST_NAMED;
  return more > 0 ? [...lines.slice(0, MOST_NAMED), `And ${more} more.`] : lines;
}

export const WHAT_IS_NOT_STOPPED = [
  "The wall cannot stop you from running the checkout's code outside it, where that code can read the broker's credential.",
  "For a stronger wall, with users of their own for the broker and the agent, run: waybill service install",
];

export const describeSetAside = (moved: readonly SetAside[]) =>
  moved.map(({ path, movedTo }) =>
    existsSync(path)
      ? `${path} changed during a run, so it is back as it was. If that change was yours, copy it from ${movedTo}`
      : `Set aside ${path}, which would be obeyed outside the wall. It is now ${movedTo}`,
  );

export const describeBlocked = (hosts: readonly string[], home: string) =>
  firstOf(
    hosts.map((host) => `Blocked ${host}. To allow it: waybill allow ${shellWord(host)}${homeFlagFor(home)}`),
  );

/** `flags` are what `approve` needs in order to act as the person at this broker. */
export function describeStaged(
  operations: readonly OperationView[],
  flags: string,
  urlIfElsewhere: (remote: string) => string | undefined,
): string[] {
  const lines = operations.map(({ operation_id, to, ticketless, title, staged = [] }) => {
    const pushes = staged.flatMap(({ pins: { remote, branch, commit } }) => {
      const url = urlIfElsewhere(remote ?? "");
      return branch && commit
        ? [
            `${isDeletion({ commit }) ? `the deletion of ${branch}` : `${branch} at ${commit.slice(0, 12)}`}${url ? ` for ${url}` : ""}`,
          ]
        : [];
    });
    const subject = pushes.join(", ") || (ticketless && title);
    return `Waiting for you: ${subject ? `${subject} (${operation_id}), from ${to}` : operation_id}`;
  });
  return lines.length > 0 ? [...firstOf(lines), `To review what is staged: waybill approve${flags}`] : [];
}
