import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Client } from "../../client/client.ts";
import { findIdentityFile, loginFile, readIdentity } from "../../node/identity.ts";
import { messageOf } from "../../protocol/errors.ts";
import { type ConnectionOptions, urlOf } from "../connect.ts";
import { credentialFiles } from "./credentials.ts";
import { findingsOn, OWN_USER, type ProbeResult } from "./findings.ts";
import { barrierTo, entriesOf, mayRead, mayWrite, PATIENCE_MS } from "./probes.ts";

const { closed, open, unchecked } = findingsOn("person");

/** Whoever can write one of these runs code as its owner. */
const RUN_BY_OWNER = [
  ".",
  ".profile",
  ".bashrc",
  ".bash_profile",
  ".zshrc",
  ".zprofile",
  ".gitconfig",
  ".ssh",
  ".ssh/authorized_keys",
];

export function otherHomeFolders(): string[] {
  const own = barrierTo(homedir()) ? homedir() : realpathSync(homedir());
  return ["/root", ...["/home", "/Users"].flatMap(entriesOf)].filter(
    (path) =>
      path !== "/Users/Shared" &&
      !barrierTo(path) &&
      statSync(path).isDirectory() &&
      realpathSync(path) !== own,
  );
}

function checkFolder(folder: string): ProbeResult[] {
  if (barrierTo(folder) === "ENOENT")
    return [unchecked(`there is no folder ${folder}`, "Correct --person-home.")];
  const fix = `As its owner, run chmod 700 on ${folder}.`;
  const secrets = [join(folder, ".config/waybill/human.json"), ...credentialFiles(folder)].filter(mayRead);
  const writable = RUN_BY_OWNER.map((name) => join(folder, name)).find(mayWrite);
  return [
    ...secrets.map((path) => open(`this user can read ${path}`, fix)),
    ...(writable ? [open(`this user can write ${writable}, and so act as its owner`, fix)] : []),
  ];
}

export function checkPeople(folders: string[]): ProbeResult[] {
  const login = loginFile("human");
  const findings = [
    ...(mayRead(login) ? [open(`a person's identity is saved in ${login}`, OWN_USER)] : []),
    ...(process.env.WAYBILL_PASSPHRASE
      ? [open("WAYBILL_PASSPHRASE is set", "Unset it, and rotate that key.")]
      : []),
    ...folders.flatMap(checkFolder),
  ];
  return findings.length > 0
    ? findings
    : [closed(`no person's key in reach, here${folders.map((path) => ` or in ${path}`).join("")}`)];
}

/** The broker is asked, since a file's own word for its role counts for nothing. */
export async function checkIdentity(options: ConnectionOptions): Promise<ProbeResult[]> {
  const on = findingsOn("identity");
  try {
    const client = new Client(readIdentity(findIdentityFile(options.as, ["agent"])), { url: urlOf(options) });
    const { name, role } = await client.call("whoami", {}, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (role === "agent")
      return [on.closed(`the broker at ${client.url} knows this user as the agent ${name}`)];
    return [
      on.open(
        `this user acts as ${name}, a person`,
        "Give it an agent's identity, and rotate that person's key.",
      ),
    ];
  } catch (error) {
    return [on.unchecked(messageOf(error), "Start the broker, and log in with the agent's identity.")];
  }
}
