import type { Suite } from "./support/bench.ts";

type Loader = () => Promise<Suite>;

/** By group. Each is loaded only in its own process, since a large process is slow to spawn from. */
export const GROUPS: Record<string, Record<string, Loader>> = {
  floors: {
    check: async () => (await import("./floors/check.ts")).checks,
    claim: async () => (await import("./floors/claim.ts")).claims,
    postgres: async () => (await import("./floors/postgres.ts")).claimsOnPostgres,
    push: async () => (await import("./floors/push.ts")).approvedPush,
    "tool-read": async () => (await import("./floors/tool-read.ts")).toolRead,
    "forge-read": async () => (await import("./floors/forge-read.ts")).forgeRead,
    verify: async () => (await import("./floors/verify.ts")).verification,
  },
  waits: {
    distance: async () => (await import("./distance/distance.ts")).atADistance,
    run: async () => (await import("./waits/run.ts")).laterRun,
    install: async () => (await import("./waits/install.ts")).installation,
    review: async () => (await import("./waits/review.ts")).largeReviewPage,
    worker: async () => (await import("./waits/worker.ts")).oneHandoff,
  },
  growth: {
    board: async () => (await import("./growth/board.ts")).boardAndSearch,
    "large-ledger": async () => (await import("./growth/large-ledger.ts")).onSqlite,
    "large-ledger-postgres": async () => (await import("./growth/large-ledger.ts")).onPostgres,
    "large-repository": async () => (await import("./growth/large-repository.ts")).largeRepositories,
    "looking-back": async () => (await import("./growth/looking-back.ts")).lookingBack,
    memory: async () => (await import("./growth/memory.ts")).memory,
  },
  large: {
    "small-clone": async () => (await import("./large/clones.ts")).smallClone,
    "large-clone": async () => (await import("./large/clones.ts")).largeClone,
    "many-clones": async () => (await import("./large/clones.ts")).manyClones,
    "large-changes": async () => (await import("./large/changes.ts")).largeChanges,
    "small-features": async () => (await import("./large/features.ts")).smallFeatures,
    "large-features": async () => (await import("./large/features.ts")).largeFeatures,
  },
  "worst-inputs": {
    idle: async () => (await import("./worst-inputs/idle.ts")).idleBroker,
    "worst-requests": async () => (await import("./worst-inputs/requests.ts")).worstRequests,
    "worst-pushes": async () => (await import("./worst-inputs/pushes.ts")).worstPushes,
    "worst-mirrors": async () => (await import("./worst-inputs/mirrors.ts")).worstMirrors,
    "worst-files": async () => (await import("./worst-inputs/files.ts")).worstFiles,
  },
};

export const SUITES: Record<string, Loader> = Object.assign({}, ...Object.values(GROUPS));
