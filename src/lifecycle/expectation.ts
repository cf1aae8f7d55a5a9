import { MERGED } from "../api/vocabulary.ts";

/** What will show that the work was done: an `expected_artifact`, parsed. */
export type Expectation =
  | { kind: "effects" }
  | { kind: "review" }
  | { kind: typeof MERGED }
  | { kind: "test" | "http"; name: string }
  | { kind: "file"; path: string; sha256: string | undefined };

/** `effects`, `review`, `pr-merged`, `test:NAME`, `http:NAME`, or a path with optional `file:` and `#sha256=HEX`. */
export function parseExpectation(reference: string): Expectation {
  if (reference === "effects" || reference === "review" || reference === MERGED) return { kind: reference };
  const [, kind, name] = /^(test|http):(.*)$/s.exec(reference) ?? [];
  if ((kind === "test" || kind === "http") && name !== undefined) return { kind, name };
  const [, path = "", sha256] =
    /^(?:file:)?(?:\.\/)*(.*?)(?:#sha256=([0-9a-fA-F]{64}))?$/s.exec(reference) ?? [];
  return { kind: "file", path, sha256: sha256?.toLowerCase() };
}

/** Whether the broker has a verifier to run for it. */
export function hasVerifier(reference: string | undefined): reference is string {
  return reference !== undefined && !["effects", "review", MERGED].includes(reference);
}
