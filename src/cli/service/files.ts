// The text of each file that an installation writes.
import { join } from "node:path";
import { keyArgument as shellWord } from "../../api/wording.ts";
import type { Layout } from "./layout.ts";

/** Longer than the broker takes to finish the requests under way. */
const STOP_SECONDS = 45;

export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/** Each file holds this, and no file without it is ever replaced or removed. */
export const MARK = "Written by waybill service install.";

const serveCommand = ({ launcher, home }: Layout) => [launcher, "serve", "--home", home];

/** By systemd.service(5): C escapes in double quotes, with specifiers and variables doubled. */
const systemdWord = (word: string) => `"${word.replace(/["\\]/g, "\\$&").replace(/[%$]/g, "$&$&")}"`;

export function systemdUnit(layout: Layout): string {
  return `# ${MARK}
[Unit]
Description=Waybill broker
Wants=network-online.target
After=network-online.target

[Service]
User=${layout.brokerUser}
ExecStart=${serveCommand(layout).map(systemdWord).join(" ")}
Restart=on-failure
RestartSec=2
# Only the broker is asked to stop, so that it can finish a push that git is sending.
KillMode=mixed
TimeoutStopSec=${STOP_SECONDS}
UMask=0077
NoNewPrivileges=yes
CapabilityBoundingSet=
PrivateDevices=yes
PrivateTmp=yes
ProtectSystem=full
ProtectControlGroups=yes
ProtectKernelModules=yes
# Not ProtectKernelTunables, which would keep a tool's wall from mounting a /proc of its own.
RestrictSUIDSGID=yes

[Install]
WantedBy=multi-user.target
`;
}

const plistString = (text: string) =>
  `<string>${text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)}</string>`;

export const logFileOf = ({ home }: Layout) => join(home, "broker.log");

export function launchdPlist(layout: Layout): string {
  const members = {
    Label: plistString(layout.name),
    UserName: plistString(layout.brokerUser),
    ProgramArguments: `<array>${serveCommand(layout).map(plistString).join("")}</array>`,
    EnvironmentVariables: `<dict><key>PATH</key>${plistString(SYSTEM_PATH)}</dict>`,
    RunAtLoad: "<true/>",
    KeepAlive: "<dict><key>SuccessfulExit</key><false/></dict>",
    ExitTimeOut: `<integer>${STOP_SECONDS}</integer>`,
    Umask: `<integer>${0o077}</integer>`,
    StandardOutPath: plistString(logFileOf(layout)),
    StandardErrorPath: plistString(logFileOf(layout)),
  };
  const lines = Object.entries(members).map(([key, value]) => `  <key>${key}</key>${value}\n`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${MARK} -->
<plist version="1.0">
<dict>
${lines.join("")}</dict>
</plist>
`;
}

export function launcherScript({ programDir }: Layout, node: string): string {
  const words = [node, join(programDir, "dist/bin/waybill.cjs")].map(shellWord);
  return `#!/bin/sh\n# ${MARK}\nexec ${words.join(" ")} "$@"\n`;
}

/** One way only: the person may become the agent. A uid needs none of the quoting that a name may. */
export function sudoersRule({ agentUser }: Layout, personUid: number): string {
  return `# ${MARK}
# On a terminal of its own, the agent cannot type into the person's shell.
Defaults>${agentUser} use_pty
# The next line is a rule for the user with that id, and no comment.
#${personUid} ALL=(${agentUser}) NOPASSWD: ALL
`;
}
