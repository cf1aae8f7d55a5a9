import { join, resolve } from "node:path";
import { distinct } from "../../protocol/values.ts";
import { prepareToScan } from "../inspection-threads.ts";
import { ClonePacks } from "./cache/clone-pack.ts";
import { Mirror } from "./cache/mirror.ts";
import { Scratch } from "./cache/scratch.ts";
import { digestFiles } from "./inspect/file-digests.ts";
import { readLandedPush } from "./inspect/landed.ts";
import { openRemoteLfs } from "./lfs/remote.ts";
import { branchesOf, HEADS, isObjectId, TAGS, tagsOf, tipOf, tipsOf } from "./refs.ts";
import { rethrowAsRefusal } from "./refusal.ts";
import type { GitRemote, GitRemoteOptions } from "./remote-types.ts";
import { PullHeads } from "./serve/pull-heads.ts";
import { pushAdvertisement } from "./serve/receive-pack.ts";
import { Reception } from "./serve/reception.ts";
import { spoolPack } from "./serve/spool.ts";
import { fetchAdvertisement } from "./serve/upload-pack.ts";
import { readSubmodules } from "./submodules.ts";
import { openBinaryUpstream } from "./upstream/binary-upstream.ts";
import { openHttpUpstream } from "./upstream/http-upstream.ts";
import { RefListing } from "./upstream/ref-listing.ts";
import { sshAddressOf } from "./upstream/ssh-address.ts";
import { openSshUpstream } from "./upstream/ssh-upstream.ts";
import type { Upstream } from "./upstream/upstream.ts";

export { assertGitVersion } from "./version.ts";

function openUpstream(options: GitRemoteOptions): Upstream {
  if (/^https?:\/\//i.test(options.url)) return openHttpUpstream(options);
  const address = sshAddressOf(options.url);
  return address ? openSshUpstream(options, address) : openBinaryUpstream(options);
}

/** Touches neither git nor the network until it is used. */
export function openGitRemote(options: GitRemoteOptions): GitRemote {
  const upstream = openUpstream(options);
  const cache = resolve(options.cacheDir);
  const scratch = new Scratch(join(cache, "quarantine"));
  const mirror = new Mirror(join(cache, "mirror.git"), upstream, scratch, options.log);
  const reception = new Reception({ upstream, mirror, scratch, limits: options.limits, ancestry: new Set() });
  const clonePacks = new ClonePacks(join(cache, "clone-packs"), mirror, scratch, options.log);
  const pullHeads = new PullHeads(upstream, mirror, scratch);
  let synced: RefListing | undefined;

  const tips = async (branches: readonly string[]) =>
    tipsOf(await upstream.list(branches.map((branch) => HEADS + branch)), branches);

  return {
    probe: refusing(async () => ({ defaultBranch: (await upstream.list([HEADS])).defaultBranch })),

    tips: refusing(tips),

    tagged: refusing(async (tag) => (await upstream.list([TAGS + tag])).ids.get(TAGS + tag)),

    observe: refusing(async (branch, commit, without = []) => {
      let tip = (await tips([branch])).get(branch) ?? null;
      if (tip !== commit) await mirror.health.checkChanges();
      if (tip !== commit && !mirror.holds([tip]) && tip !== null) tip = tipOf(await mirror.sync(), branch);
      if (tip === commit || tip === null || !isObjectId(commit)) return { landed: tip === commit, tip };
      const liveTip = tip;
      const landed = await mirror.read(async () => {
        const [ours, theirs, ...unwanted] = await mirror.describe([commit, liveTip, ...without]);
        // Only beside the tip's whole history does a missing commit mean that it has not landed.
        if (theirs?.type !== "commit") throw new Error("the broker's git cache lost the branch's tip");
        for (const { id, type } of unwanted)
          if (type === "commit" && (await mirror.isAncestor(id, liveTip))) return false;
        return ours?.type === "commit" && mirror.isAncestor(commit, liveTip);
      });
      return { landed, tip };
    }),

    isAncestor: refusing((ancestor, commit) => mirror.read(() => mirror.isAncestor(ancestor, commit))),

    landed: (ends) => readLandedPush({ mirror, scratch, limits: options.limits }, ends),

    fileDigests: refusing(async (branch, paths) => {
      const tip = tipOf(await mirror.live(() => [branch]), branch);
      return tip === null ? new Map<string, string>() : mirror.read(() => digestFiles(mirror, tip, paths));
    }),

    submodules: refusing(async (branch) => {
      const refs = await mirror.live(({ defaultBranch }) => [branch ?? defaultBranch]);
      const tip = tipOf(refs, branch ?? refs.defaultBranch);
      return tip === null ? [] : mirror.read(() => readSubmodules(mirror, tip, options.url));
    }),

    lfs: openRemoteLfs(options, mirror, scratch),

    receive: refusing((pack) => reception.receive(pack)),

    spool: refusing((pack) => spoolPack(scratch, pack, options.limits)),

    ensureMirror: refusing(() => mirror.ensure()),

    mirrorProgress: () => mirror.progress,

    clonePack: () => clonePacks.open(),

    advertiseFetch: refusing(async (protocol) => {
      prepareToScan();
      synced = new RefListing(await mirror.sync());
      return mirror.read(() => fetchAdvertisement(mirror, protocol));
    }),

    serveFetch: refusing(async (request, protocol, opensForge = false) => {
      // Another broker may have given the advertisement.
      if (!synced?.isFresh || !mirror.isFilled()) synced = new RefListing(await mirror.sync());
      return pullHeads.answer(request, protocol, opensForge);
    }),

    advertisePush: refusing(async (wanted, bases) => {
      const targets = wanted === "any" ? [] : wanted;
      await mirror.health.checkChanges();
      const listing = mirror.live(
        ({ defaultBranch }) => [...targets, ...bases, defaultBranch],
        [HEADS, TAGS],
      );
      const mayGoAhead = reception.expectPush(listing);
      // Told that a branch is new, git always sends it, and the live tips judge it then. Told of an
      // outdated tip, it might send nothing and report success.
      const remembered = mayGoAhead && wanted !== "any" && mirror.remembered();
      const namesNothing = remembered && tipsOf(remembered, targets).size + tagsOf(remembered).size === 0;
      const refs = namesNothing ? remembered : await listing;
      const trunk = tipOf(refs, refs.defaultBranch);
      // A base is not named, so a push to it is always sent, and refused.
      const held = [
        ...tipsOf(refs, bases).values(),
        ...(trunk ? [trunk, ...(await mirror.landmarks(trunk))] : []),
      ];
      const named = tipsOf(refs, wanted === "any" ? branchesOf(refs) : targets);
      // With --follow-tags, git sends every tag that it is not told of.
      return pushAdvertisement(named, distinct(held), tagsOf(refs));
    }),

    hangUp: () => upstream.hangUp?.(),

    async close() {
      await Promise.all([upstream.close(), mirror.close(), clonePacks.close()]);
      await scratch.close();
    },
  };
}

function refusing<Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) {
  return (...args: Args) => method(...args).catch(rethrowAsRefusal);
}
