import { findingsOn, OWN_USER, type ProbeResult } from "./findings.ts";
import { ask, mayWrite } from "./probes.ts";

const { closed, open, unchecked } = findingsOn("root");

const POWERFUL_GROUPS = ["root", "sudo", "wheel", "admin", "docker", "lxd", "incus-admin", "libvirt", "disk"];
const SUDO_SAYS_NO =
  /password is required|authentication is required|not allowed to|may not run|no new privileges/i;

export function engineSockets(): string[] {
  const named = /^unix:\/\/(.+)/.exec(process.env.DOCKER_HOST ?? "")?.[1];
  const usual = ["/var/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock"];
  return [...new Set([...usual, ...(named ? [named] : [])])];
}

/** Sudo lists its rules without a password only if one of them needs none, or one was typed lately. */
function checkSudo(): ProbeResult[] {
  const { status, stdout, stderr, isMissing } = ask("sudo", ["-n", "-l"]);
  if (isMissing || SUDO_SAYS_NO.test(stderr) || /^User .* is not allowed to run sudo/.test(stdout)) return [];
  return status === 0
    ? [
        open(
          "this user can run commands through sudo with no password",
          "Remove its rules; sudo -l lists them.",
        ),
      ]
    : [
        unchecked(
          "sudo did not say what this user may do",
          "Run sudo -l as this user, and mend what it reports.",
        ),
      ];
}

function checkGroups(): ProbeResult[] {
  const { stdout } = ask("/usr/bin/id", ["-Gn"]);
  if (stdout === "") return [unchecked("this user's groups could not be listed", "Make /usr/bin/id work.")];
  return stdout
    .split(/\s+/)
    .filter((group) => POWERFUL_GROUPS.includes(group))
    .map((group) =>
      open(`this user is in the group ${group}, which leads to root`, "Take it out of that group."),
    );
}

/** Only a socket's permissions are read; it is never connected to. */
export function checkRoot(sockets: string[]): ProbeResult[] {
  if (process.geteuid?.() === 0) return [open("this user is root", OWN_USER)];
  const { DOCKER_HOST = "unix:" } = process.env;
  const findings = [
    ...checkSudo(),
    ...checkGroups(),
    ...sockets
      .filter(mayWrite)
      .map((socket) =>
        open(
          `this user can start containers through ${socket}`,
          "Close that socket to it: a container can mount any folder.",
        ),
      ),
    ...(/^(unix:|$)/.test(DOCKER_HOST)
      ? []
      : [
          unchecked(
            "DOCKER_HOST names an engine on the network",
            "Unset it, and close that engine to this user.",
          ),
        ]),
  ];
  return findings.length > 0 ? findings : [closed("no sudo, administrators' group or container engine")];
}
