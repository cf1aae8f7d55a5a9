import { dirname, join } from "node:path";
import { besideHome } from "../../broker/home/home.ts";
import { makeAccount } from "./accounts.ts";
import { launchdPlist, launcherScript, sudoersRule, systemdUnit } from "./files.ts";
import type { Layout } from "./layout.ts";
import type { Action, InstallStep } from "./steps.ts";

/** What was found on the machine, and what was asked for. */
export interface Survey {
  layout: Layout;
  /** Where the home is now, if it has yet to be moved. */
  moveFrom: string | undefined;
  packageRoot: string;
  node: { path: string; isPersonal: boolean };
  existingUsers: string[];
  freeMacIds: number[];
  /** The identity that the agent's user is given, and who may start it. Root needs no rule. */
  agent: { identity: string; personUid: number } | undefined;
  isUpgrade: boolean;
  start: boolean;
}

const run = (...words: string[]): Action => ({ run: words });

/** Run as the agent, so that root follows no link that an agent has left. An identity there already stays. */
const SETTLE_IN = [
  "set -e; umask 077; mkdir -p ~/.config/waybill ~/.local/bin",
  'ln -sf "$1" ~/.local/bin/waybill',
  "test -e ~/.config/waybill/agent.json || cat > ~/.config/waybill/agent.json",
].join("; ");

function stopping({ platform, name }: Layout): Action {
  if (platform === "linux") return run("systemctl", "disable", "--now", `${name}.service`);
  // Launchd calls it an error to stop what it has not loaded.
  return run("sh", "-c", `! launchctl print system/${name} >/dev/null || launchctl bootout system/${name}`);
}

function starting({ platform, name, unitFile }: Layout): Action[] {
  if (platform === "darwin") return [run("launchctl", "bootstrap", "system", unitFile)];
  const unit = `${name}.service`;
  return [
    run("systemctl", "daemon-reload"),
    run("systemctl", "enable", unit),
    run("systemctl", "restart", unit),
  ];
}

function programStep({ layout, packageRoot, node, start, isUpgrade }: Survey): InstallStep {
  const { programDir, launcher, brokerUser } = layout;
  const draft = `${programDir}.waybill-new`;
  const nodePath = node.isPersonal ? join(programDir, "bin/node") : node.path;
  const draftNode = node.isPersonal ? join(draft, "bin/node") : node.path;
  return {
    title: `Copy the program to ${programDir}, where only root can change it`,
    actions: [
      run("rm", "-rf", draft),
      { write: join(draft, "bin/waybill"), mode: 0o755, content: launcherScript(layout, nodePath) },
      { copy: packageRoot, to: draft },
      ...(node.isPersonal ? [run("cp", node.path, draftNode)] : []),
      run("chown", "-R", "0:0", draft),
      run("chmod", "-R", "u=rwX,go=rX", draft),
      // While the old program and the home are still where they were.
      { run: [draftNode, join(draft, "dist/bin/waybill.cjs"), "--version"], as: brokerUser },
      ...(start && isUpgrade ? [stopping(layout)] : []),
      run("rm", "-rf", programDir),
      run("mv", draft, programDir),
      { run: [launcher, "--version"], as: brokerUser },
    ],
  };
}

function homeStep({ layout: { home, brokerUser }, moveFrom }: Survey): InstallStep {
  const moving = moveFrom ? [run("mkdir", "-p", dirname(home)), run("mv", moveFrom, home)] : [];
  return {
    title: `${moveFrom ? `Move ${moveFrom} to` : "Keep the home in"} ${home}, which only ${brokerUser} can open, and its checkpoints beside it`,
    actions: [
      ...moving,
      run("chown", "-R", "-h", `${brokerUser}:${brokerUser}`, home),
      run("chmod", "700", home),
      run("install", "-d", "-m", "700", "-o", brokerUser, "-g", brokerUser, besideHome(home)),
    ],
  };
}

function agentSteps({ layout, agent }: Survey): InstallStep[] {
  if (!agent) return [];
  const { agentUser, agentHome, launcher, home, sudoersFile } = layout;
  const identity: InstallStep = {
    title: `Give ${agentUser} the waybill command, and the identity of ${agent.identity} unless it has ~/.config/waybill/agent.json`,
    actions: [
      {
        run: ["env", `HOME=${agentHome}`, "sh", "-c", SETTLE_IN, "sh", launcher],
        as: agentUser,
        from: join(home, "identities", `${agent.identity}.json`),
      },
    ],
  };
  const content = sudoersRule(layout, agent.personUid);
  const rule: InstallStep = {
    title: `Let you start commands as ${agentUser}, in ${sudoersFile}`,
    actions: [{ write: sudoersFile, mode: 0o440, content }],
  };
  return agent.personUid === 0 ? [identity] : [identity, rule];
}

export function planInstall(survey: Survey): InstallStep[] {
  const { layout, existingUsers, freeMacIds, agent, start } = survey;
  const { platform, brokerUser, agentUser, agentHome, unitFile } = layout;
  const users = [brokerUser, ...(agent ? [agentUser] : [])].filter((name) => !existingUsers.includes(name));
  const content = platform === "linux" ? systemdUnit(layout) : launchdPlist(layout);
  return [
    ...users.map((name, index) => ({
      title: `Make the user ${name}`,
      actions: makeAccount(platform, {
        name,
        home: agentHome,
        isAgent: name === agentUser,
        macId: freeMacIds[index],
      }),
    })),
    programStep(survey),
    homeStep(survey),
    ...agentSteps(survey),
    { title: `Write ${unitFile}`, actions: [{ write: unitFile, mode: 0o644, content }] },
    ...(start ? [{ title: "Start the broker, now and at each boot", actions: starting(layout) }] : []),
  ];
}

/** The home and the users stay: the one holds the ledger, and the others own files. */
export function planUninstall(layout: Layout, installed: string[], isManaged: boolean): InstallStep[] {
  const { platform, programDir } = layout;
  const reload = isManaged && platform === "linux" ? [run("systemctl", "daemon-reload")] : [];
  return [
    ...(isManaged && installed.includes(layout.unitFile)
      ? [{ title: "Stop the broker", actions: [stopping(layout)] }]
      : []),
    ...installed.map((path) => ({
      title: `Remove ${path}`,
      actions: [
        run("rm", path === programDir ? "-rf" : "-f", path),
        ...(path === layout.unitFile ? reload : []),
      ],
    })),
  ];
}
