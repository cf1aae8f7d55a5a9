// Made-up repositories behind a git host on loopback.
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gitBackend } from "../../src/cli/demo/upstream.ts";
import type { Bench } from "./bench.ts";
import { times } from "./measure.ts";
import { git, run } from "./processes.ts";
import type { Seeded } from "./seeded.ts";

export interface Shape {
  files: number;
  commits: number;
  /** Beside `main`, each with a commit of its own. */
  branches?: number;
}

export const SMALL: Shape = { files: 200, commits: 50 };
const FAN_OUT = 40;

export const pathOf = (file: number) =>
  `src/${Math.floor(file / FAN_OUT ** 2)}/${Math.floor(file / FAN_OUT) % FAN_OUT}/${file}.txt`;

export const data = (text: string) => `data ${text.length}\n${text}\n`;
const fileChange = (seeded: Seeded, file: number) =>
  `M 100644 inline ${pathOf(file)}\n${data(seeded.text(400))}`;
export const commitHeader = (message: string, seconds: number, branch = "main") =>
  `commit refs/heads/${branch}\ncommitter owner <owner@waybill.invalid> ${seconds} +0000\n${data(message)}`;

/** For git fast-import: the first commit adds every file, and each later one changes one. */
export function* history(seeded: Seeded, { files, commits, branches = 0 }: Shape): Generator<string> {
  const change = (file: number) => fileChange(seeded, file);
  for (let commit = 0; commit < commits; commit++)
    yield commitHeader(`Change ${commit}`, 1_700_000_000 + commit * 600) +
      (commit === 0 ? times(files, change).join("") : change(seeded.below(files)));
  for (let branch = 0; branch < branches; branch++)
    yield `${commitHeader("Branch off", 1_720_000_000, `topic/${seeded.hex(12)}`)}from refs/heads/main\n${change(0)}`;
}

export const fastImport = (cwd: string, commands: Iterable<string>) =>
  run("git", ["fast-import", "--quiet"], { cwd, input: Readable.from(commands) });

/** Gives its URL. It lasts until the suite ends. */
export async function listen(bench: Bench, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  bench.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export type Upstream = Awaited<ReturnType<typeof startHost>>;

/** A git host with two equal repositories: `gated` is for the broker, and `direct` for the yardstick. */
export async function startHost(bench: Bench, shape: Shape) {
  const root = bench.folder("host");
  const [gated, direct, token] = [join(root, "gated.git"), join(root, "direct.git"), bench.seeded.hex(32)];
  await git(root, "init", "--quiet", "--bare", "--initial-branch=main", gated);
  await fastImport(gated, history(bench.seeded, shape));
  if (shape.branches) await git(gated, "pack-refs", "--all");
  cpSync(gated, direct, { recursive: true });
  const url = await listen(bench, gitBackend({ root, token }));
  return {
    gated,
    direct,
    url,
    token,
    remote: { name: "origin", url: `${url}/gated.git`, credential: token },
  };
}
