// A git host 80 ms away, over https or ssh, and plain git's way to it: the yardstick for what people wait for.
import { readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { basename, join, relative } from "node:path";
import type { NewRemote } from "../../src/broker/home/remote-setup.ts";
import { gitBackend } from "../../src/cli/demo/upstream.ts";
import type { Bench } from "./bench.ts";
import { distantHost, distantSshHost } from "./distant.ts";
import { Link } from "./link.ts";
import { type Lap, timeOnce } from "./measure.ts";

export type Transport = "https" | "ssh";
export type CountedLap = Lap & { roundTrips: number };

export interface DistantGit {
  /** The settings of a broker's remote for a bare repository under the host's root. */
  remote(bare: string, name?: string): NewRemote;
  /** For plain git: `git clone ...options url`. A clone keeps the options, so its fetches and pushes need none. */
  plain(bare: string): { url: string; options: string[] };
  /** Times some work, and counts its round trips in series. Nothing else may use the host meanwhile. */
  time(work: () => Promise<unknown>): Promise<CountedLap>;
  /** The host's https side, which serves the forge's API for either transport. */
  web: { url: string; ca: string; token: string };
}

/**
 * Serves the bare repositories under `root`. Plain git is given its best usual set-up: the `store` credential
 * helper, which is the quickest, and only one certificate or key to read. `api` answers what is under `/api/`.
 */
export async function distantGit(
  bench: Bench,
  transport: Transport,
  root: string,
  api: RequestListener = (_, response) => response.writeHead(404).end(),
): Promise<DistantGit> {
  const [link, token] = [new Link(bench), bench.seeded.hex(32)];
  const backend = gitBackend({ root, token });
  const { url, ca, caFile } = await distantHost(
    bench,
    (request, response) => (request.url?.startsWith("/api/") ? api : backend)(request, response),
    link,
  );
  const shared = {
    web: { url, ca, token },
    async time(work: () => Promise<unknown>) {
      let roundTrips = 0;
      const lap = await timeOnce(async () => {
        roundTrips = await link.count(work);
      });
      return { ...lap, roundTrips };
    },
  };
  const configured = (...settings: string[]) => settings.flatMap((setting) => ["--config", setting]);

  if (transport === "https") {
    const store = join(bench.folder("helper"), "credentials");
    writeFileSync(store, `${url.replace("//", `//builder:${token}@`)}\n`);
    const urlOf = (bare: string) => `${url}/${relative(root, bare)}`;
    const options = configured(`credential.helper=store --file=${store}`, `http.sslCAInfo=${caFile}`);
    return {
      ...shared,
      remote: (bare, name = basename(bare, ".git")) => ({ name, url: urlOf(bare), credential: token, ca }),
      plain: (bare) => ({ url: urlOf(bare), options }),
    };
  }

  const ssh = await distantSshHost(bench, link);
  const command = `ssh -F none -i ${ssh.keyFile} -o IdentitiesOnly=yes -o UserKnownHostsFile=${ssh.knownHostsFile}`;
  return {
    ...shared,
    remote: (bare, name = basename(bare, ".git")) => ({
      name,
      url: ssh.url + bare,
      credential: readFileSync(ssh.keyFile, "utf8"),
      knownHosts: readFileSync(ssh.knownHostsFile, "utf8"),
    }),
    plain: (bare) => ({ url: ssh.url + bare, options: configured(`core.sshCommand=${command}`) }),
  };
}
