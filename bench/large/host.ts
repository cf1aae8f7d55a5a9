// A large repository at a host 80 ms away: the one that `--repository` names, or else one made from the seed.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { type Bench, counted } from "../support/bench.ts";
import { distantGit } from "../support/distant-git.ts";
import { git } from "../support/processes.ts";
import { fastImport, history, type Shape } from "../support/repositories.ts";

export type LargeHost = Awaited<ReturnType<typeof largeHost>>;

/** `gated` is for the broker, and `direct` for the yardstick. With a shape, the repository is always made up. */
export async function largeHost(bench: Bench, shape?: Shape) {
  const root = bench.folder("host");
  const [gated, direct] = [join(root, "gated.git"), join(root, "direct.git")];
  const source = shape ? undefined : process.env.WAYBILL_BENCH_REPOSITORY;
  if (source) await git(root, "clone", "--quiet", "--bare", "--", source, gated);
  else {
    await git(root, "init", "--quiet", "--bare", "--initial-branch=main", gated);
    const made = shape ?? { files: bench.upTo(5000), commits: bench.upTo(50_000, 100) };
    await fastImport(gated, history(bench.seeded, made));
  }
  // A forge keeps its repositories ready to be cloned, so plain git gets that too.
  await git(gated, "repack", "-a", "-d", "-q", "--write-bitmap-index", ...(source ? [] : ["-f"]));
  await git(gated, "commit-graph", "write", "--reachable");
  await git(gated, "config", "receive.autogc", "false");
  cpSync(gated, direct, { recursive: true });
  const host = await distantGit(bench, "https", root);
  return {
    gated,
    direct,
    remote: host.remote(gated, "origin"),
    plain: host.plain(direct),
    trunk: await git(gated, "symbolic-ref", "--short", "HEAD"),
    size: `${counted(Number(await git(gated, "rev-list", "--count", "--all")))} commits`,
  };
}
