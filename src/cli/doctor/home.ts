import { constants, realpathSync, statSync } from "node:fs";
import { canChange } from "../../connectors/git/upstream/push-access.ts";
import { findingsOn, OWN_USER, type ProbeResult } from "./findings.ts";
import { barrierTo, foldersAbove, mayRead } from "./probes.ts";

const { closed, open, unchecked } = findingsOn("home");
const STICKY = 0o1000;

/** Whoever can rename what is in a folder can put a home of their own in the broker's way. */
function allowsSwap(folder: string): boolean {
  if (barrierTo(folder)) return false;
  const { mode, uid } = statSync(folder);
  return canChange(folder) && (!(mode & STICKY) || uid === process.getuid?.());
}

export function checkHome(home: string): ProbeResult[] {
  const barrier = barrierTo(home);
  if (barrier && barrier !== "EACCES") {
    const fix = "Name it with --home, or pass --broker-elsewhere if it is on another machine or container.";
    return [unchecked(`there is no broker's home at ${home}`, fix)];
  }
  if (!barrier && statSync(home).uid === process.getuid?.())
    return [open(`this user owns the broker's home, ${home}`, OWN_USER)];
  if (!barrier && (canChange(home) || mayRead(home) || !barrierTo(home, constants.X_OK)))
    return [open(`this user can open the broker's home, ${home}`, `Run chmod 700 on it. ${OWN_USER}`)];
  const loose = [home, barrier ? home : realpathSync(home)].flatMap(foldersAbove).find(allowsSwap);
  if (loose === undefined) return [closed(`cannot open or replace ${home}`)];
  return [
    open(
      `this user can replace the broker's home, through ${loose}`,
      "Keep the home under folders that only root can change.",
    ),
  ];
}
