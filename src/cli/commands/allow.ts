import { Home } from "../../broker/home/home.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { allowHost, disallowHost, entriesOpening, readAllowedHosts } from "../../wall/hosts.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption, type HomeOptions } from "../home-option.ts";
import { finish, type OutputOptions } from "../output.ts";
import { homeFlagFor } from "../run/notices.ts";
import { allowedHostsIn, refuseInsideWall } from "../run/places.ts";
import { hasHome } from "../run/standing.ts";

function add(home: Home, host: string): string {
  const forges = Object.values(home.settings.remotes).map(({ url }) => url);
  if (entriesOpening(forges, [host]).length > 0)
    throw new WaybillError(
      "bad_option",
      `${host} would open the forge, which an agent reaches only through the broker`,
    );
  return allowHost(allowedHostsIn(home.dir), host)
    ? `Allowed ${host}, in running walls too.`
    : `${host} was allowed already.`;
}

function remove(home: Home, host: string): string {
  if (disallowHost(allowedHostsIn(home.dir), host))
    return `Removed ${host}. A connection that is open now stays open.`;
  throw new WaybillError(
    "bad_option",
    `${host} is not among the hosts that you allowed; to list them, run: waybill allow${homeFlagFor(home.dir)}`,
  );
}

function allow(host: string | undefined, options: HomeOptions & OutputOptions & { remove?: boolean }): void {
  refuseInsideWall("allow");
  if (!hasHome(options.home))
    throw new WaybillError(
      "home_missing",
      `there is no home at ${options.home} yet; to make one, run this in your checkout: waybill run${homeFlagFor(options.home)} COMMAND`,
    );
  if (host === undefined && options.remove) throw new WaybillError("bad_option", "name the host to remove");
  const home = new Home(options.home);
  const done = host === undefined ? undefined : (options.remove ? remove : add)(home, host);
  const hosts = readAllowedHosts(allowedHostsIn(home.dir));
  finish(
    options,
    { hosts },
    () => (done ? [done] : hosts).map(printable).join("\n") || "You have allowed no host.",
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "let sandboxed agents connect to a host, or list and remove allowed hosts",
  examples: [
    "waybill allow example.com",
    "waybill allow localhost:5432",
    "waybill allow",
    "waybill allow --remove example.com",
  ],
  define(command) {
    addHomeOption(
      command.argument("[host]", "HOST, *.DOMAIN or HOST:PORT; leave it out to list the allowed hosts"),
    )
      .option("--remove", "stop allowing this host")
      .action(allow);
  },
};
