// A broker outlives the login that started it, and a session's bus may change at each login. So the home keeps the latest.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "./files.ts";

const noteIn = (home: string) => join(home, "desktop-bus");

const notedIn = (home: string) => (existsSync(noteIn(home)) ? readFileSync(noteIn(home), "utf8") : undefined);

/** Other kinds of address can name a host, or a program to run. */
const ifSocket = (address: string | undefined) => (/^unix:[^;]+$/.test(address ?? "") ? address : undefined);

export function followDesktop(home: string): void {
  const address = ifSocket(process.env.DBUS_SESSION_BUS_ADDRESS);
  if (address && address !== notedIn(home)) writeDurably(noteIn(home), address, { replace: true });
}

export const desktopBusOf = (home: string) =>
  ifSocket(process.env.DBUS_SESSION_BUS_ADDRESS) ?? ifSocket(notedIn(home));
