import { HOUR } from "../../protocol/time.ts";
import { type Draft, rule } from "./draft.ts";
import { INDEX } from "./indexes.ts";
import { chunkBlob, isRemoval, type Operation, type Payload, type Stage } from "./operation.ts";
import { TALLY } from "./records.ts";

export function countStagedBytes(draft: Draft, bytes: number): void {
  draft.put("tally", TALLY, { ...draft.tally, stagedBytes: draft.tally.stagedBytes + bytes });
}

export function dropChunks(draft: Draft, { id, chunks }: Pick<Payload, "id" | "chunks">): void {
  for (let index = 0; index < chunks; index++) draft.putBlob(chunkBlob(id, index), null);
}

/** The operation without one action's stage, or without any. Their payloads go in the same transaction. */
export function unstaged(draft: Draft, operation: Operation, action?: string): Operation {
  const kept: Stage[] = [];
  for (const stage of operation.stages ?? []) {
    if (action !== undefined && stage.action !== action) kept.push(stage);
    else {
      if (!operation.readings?.some(({ payload, isKept }) => isKept && payload.id === stage.payload.id))
        dropChunks(draft, stage.payload);
      countStagedBytes(draft, -stage.payload.bytes);
    }
  }
  // Whether it has landed or been dropped, what comes after it waits for it no longer.
  const woken = (stages: Stage[]) =>
    stages.map((stage) => (stage.after?.key === operation.key ? { ...stage, retryAt: draft.now } : stage));
  const hasGone = kept.length < (operation.stages?.length ?? 0);
  for (const key of hasGone ? draft.find(INDEX.stagedBehind(operation.key)) : []) {
    const behind = key === operation.key ? undefined : draft.get("operation", key);
    if (behind?.stages) draft.put("operation", key, { ...behind, stages: woken(behind.stages) });
  }
  return {
    ...operation,
    stages: kept.length === 0 ? undefined : hasGone ? woken(kept) : kept,
    followUpAt: action === undefined ? undefined : operation.followUpAt,
  };
}

export function withStage(operation: Operation, stage: Stage): Operation {
  return {
    ...operation,
    stages: [...(operation.stages ?? []).filter(({ action }) => action !== stage.action), stage],
  };
}

/** Has the broker judge the stages again at `time`, because something that they lacked may have come. */
export function retried(operation: Operation, time: number): Operation {
  return {
    ...operation,
    stages: operation.stages?.map((stage) => ({ ...stage, retryAt: time, failures: 0 })),
  };
}

/** Whether the work's last word on a target, landed or only proposed, is to remove it. Nothing follows from that. */
export function endsInRemoval({ executed = [], intent, stages = [] }: Operation): boolean {
  const inOrder = [...executed, ...(intent ? [intent] : []), ...stages];
  return [...new Map(inOrder.map((effect) => [effect.type, effect])).values()].some(isRemoval);
}

/** The effects that the broker is to propose by itself: those whose turn may have come, and that are not on their way. */
export function followersDue(operation: Operation): string[] {
  const { terms, stages = [], executed = [], intent, followUpAt } = operation;
  if (endsInRemoval(operation)) return [];
  const begun = [...stages, ...executed, ...(intent ? [intent] : [])].map(({ action }) => action);
  const due = terms?.effects.filter(({ action, automatic }) => automatic && !begun.includes(action)) ?? [];
  // Where nothing is owed before them, a report of completion calls for them too.
  const isCalledFor =
    followUpAt !== undefined && terms?.effects.every(({ optional, automatic }) => optional || automatic);
  return begun.length > 0 || isCalledFor ? due.map(({ action }) => action) : [];
}

const isFollowerIn =
  ({ terms }: Operation) =>
  ({ action }: Stage) =>
    terms?.effects.some((effect) => effect.action === action && effect.automatic);

/** Calls for the followers that are due, or takes back those that a removal leaves nothing to follow. */
export function withFollowUp(draft: Draft, operation: Operation): Operation {
  if (!endsInRemoval(operation))
    return followersDue(operation).length > 0 ? { ...operation, followUpAt: draft.now } : operation;
  // One that its agent worded was answered as kept, so it stays, and waits.
  const unasked = operation.stages
    ?.filter(isFollowerIn(operation))
    .filter(({ paramsSha256 }) => !paramsSha256);
  return (unasked ?? []).reduce((left, { action }) => unstaged(draft, left, action), operation);
}

/** What was staged only to follow something has no reason to wait once that has gone back to its agent. */
export function withoutStrandedFollowers(draft: Draft, operation: Operation): Operation {
  return !operation.executed && (operation.stages?.every(isFollowerIn(operation)) ?? true)
    ? unstaged(draft, operation)
    : operation;
}

export const endFollowUp = rule((draft, { key, dueAt }: { key: string; dueAt: number }) => {
  const operation = draft.get("operation", key);
  if (operation?.followUpAt === dueAt) draft.put("operation", key, { ...operation, followUpAt: undefined });
});

/** A payload goes in ahead of its stage, a chunk at a time, so that none is ever in memory whole. */
export function keepUploadChunk(
  draft: Draft,
  { id, index, bytes }: { id: string; index: number; bytes: Uint8Array },
): void {
  draft.putBlob(chunkBlob(id, index), bytes);
  draft.put("upload", id, { chunks: index + 1, expiresAt: draft.now + HOUR });
}

export const keepChunk = rule(keepUploadChunk);

export function dropUpload(draft: Draft, id: string): void {
  const upload = draft.get("upload", id);
  if (!upload) return;
  dropChunks(draft, { id, chunks: upload.chunks });
  draft.put("upload", id, null);
}

export const dropExpiredUploads = rule((draft) => {
  for (const id of draft.find(INDEX.uploadsExpiredBy(draft.now))) dropUpload(draft, id);
});
