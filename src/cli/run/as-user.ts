import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { WaybillError } from "../../protocol/errors.ts";
import { SYSTEM_PATH } from "../service/files.ts";
import { findAccount } from "../service/find-account.ts";
import { handOverToSudo } from "../service/foreground.ts";
import { DEFAULT_NAME, layoutOf } from "../service/layout.ts";

/** How to draw on the terminal. Nothing else of the caller's goes along. */
const KEPT = ["TERM", "COLORTERM", "LANG"];

/** Sudo has set HOME and SHELL by now, and may have let other variables through. */
const CLEAR = 'exec /usr/bin/env -i HOME="$HOME" SHELL="$SHELL" "$@"';

/** The folder is entered afresh, since an inherited one stays open even inside a private folder. */
const ENTER = [
  'cd "$HOME" || exit 1',
  'PATH="$HOME/.local/bin:$PATH"',
  "if [ -r .profile ]; then . ./.profile; fi",
  'if [ -n "$1" ]; then cd "$1" || exit 1; fi',
  "shift",
  'exec "$@"',
].join("; ");

/** The agent's user that `service install` made. It outlasts an uninstall, when its sudo rule is gone. */
export function installedAgentUser(): string | undefined {
  const { unitFile, agentUser } = layoutOf(process.platform, { name: DEFAULT_NAME });
  return existsSync(unitFile) && findAccount(agentUser) ? agentUser : undefined;
}

export async function runAsUser(command: string[], user: string, dir: string | undefined): Promise<void> {
  const account = findAccount(user);
  if (!account)
    throw new WaybillError("bad_option", `there is no user ${user}; waybill service install makes one`);
  if (account.uid === 0 || account.uid === process.getuid?.())
    throw new WaybillError("bad_option", `${user} is root or you, and an agent needs a user of its own`);
  const variables = [
    `USER=${user}`,
    `LOGNAME=${user}`,
    `PATH=${process.platform === "darwin" ? "/opt/homebrew/bin:" : ""}${SYSTEM_PATH}`,
    ...KEPT.flatMap((name) => (process.env[name] ? [`${name}=${process.env[name]}`] : [])),
  ];
  const entering = ["/bin/sh", "-c", ENTER, "waybill", dir === undefined ? "" : resolve(dir), ...command];
  process.chdir("/");
  await handOverToSudo(
    ["-H", "-u", user, "--", "/bin/sh", "-c", CLEAR, "waybill", ...variables, ...entering],
    {
      PATH: process.env.PATH,
    },
  );
}
