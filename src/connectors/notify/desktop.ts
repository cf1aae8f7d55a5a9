import { execFile } from "node:child_process";
import { delimiter } from "node:path";
import { type Notification, plainText } from "../../api/alert-text.ts";
import { desktopBusOf } from "../../node/desktop.ts";
import { findProgram } from "../../wall/programs.ts";

const IS_MAC = process.platform === "darwin";
const SERVICE = "org.freedesktop.Notifications";

const program = () => findProgram(IS_MAC ? "osascript" : "gdbus", (process.env.PATH ?? "").split(delimiter));

/** Why this process can show nothing on a desktop, if it cannot. */
export function desktopFault(home: string): string | undefined {
  if (!IS_MAC && !desktopBusOf(home))
    return "the broker was not started in a desktop session: DBUS_SESSION_BUS_ADDRESS is not set for it";
  if (program()) return undefined;
  return IS_MAC
    ? "osascript is not on the broker's PATH"
    : "gdbus is not on the broker's PATH; it comes with GLib";
}

/** The text is given as arguments, so none of it is read as script. */
const appleScript = ({ title, lines }: Notification) => [
  ...[
    "-e",
    "on run argv",
    "-e",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "-e",
    "end run",
  ],
  ...[title, lines.map(({ text }) => text).join("\n")],
];

/** `Notify` of the Desktop Notifications Specification. GVariant reads a JSON string as the same text. */
const busCall = (notification: Notification) => [
  ...["call", "--session", "--dest", SERVICE, "--object-path", "/org/freedesktop/Notifications"],
  ...["--method", `${SERVICE}.Notify`, '"Waybill"', "uint32 0", '""'],
  ...[notification.title, plainText(notification)].map((text) => JSON.stringify(text)),
  ...["@as []", "@a{sv} {}", "int32 -1"],
];

/** Gives why it was not shown, if it was not. */
export function showOnDesktop(
  home: string,
  notification: Notification,
  timeout: number,
): Promise<string | undefined> {
  const fault = desktopFault(home);
  if (fault) return Promise.resolve(fault);
  // In another locale, gdbus would refuse any text beyond ASCII.
  const env = { DBUS_SESSION_BUS_ADDRESS: desktopBusOf(home), LC_ALL: "C.UTF-8" };
  const args = (IS_MAC ? appleScript : busCall)(notification);
  return new Promise((resolve) =>
    execFile(String(program()), args, { env, timeout, cwd: "/" }, (error, _stdout, stderr) => {
      const cause = error?.killed ? "timed out" : stderr.trim().split("\n", 1)[0]?.slice(0, 200);
      resolve(error ? `the desktop did not take it: ${cause}` : undefined);
    }),
  );
}
