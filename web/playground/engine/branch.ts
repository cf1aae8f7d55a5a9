import { GIT_PUSH } from "../../../src/api/effect-types.ts";
import { type Connector, EffectRefusal } from "../../../src/connectors/connector.ts";
import { type Reason, reason } from "../../../src/protocol/reasons.ts";
import { browserCrypto as crypto } from "./crypto.ts";

export interface Commit {
  id: string;
  parent: string;
  author: string;
  path: string;
}

export const shortId = (id: string) => id.slice(0, 7);

/** A page has no git, so a list stands in for the upstream's branch. It takes a commit only on its tip. */
export class Branch {
  readonly commits: Commit[] = [];
  readonly #written = new Map<string, Commit>();

  get tip(): string {
    return this.commits.at(-1)?.id ?? "";
  }

  /** A commit in its author's own clone. */
  write(author: string, path: string): Commit {
    const id = crypto.sha256(`${this.#written.size} ${this.tip} ${author} ${path}`).slice(0, 40);
    const commit = { id, parent: this.tip, author, path };
    this.#written.set(id, commit);
    return commit;
  }

  #moved({ parent }: Commit): Reason | undefined {
    if (parent === this.tip) return undefined;
    return reason(
      "non_fast_forward",
      `the branch was at ${shortId(parent)}, and is now at ${shortId(this.tip)}`,
    );
  }

  readonly connector: Connector = {
    type: GIT_PUSH,
    pinning: { target: ["remote", "branch"], state: ["expected_old"] },
    targetFaults: () => [],
    hasLanded: async ({ commit }) => this.commits.some(({ id }) => id === commit),
    inspect: async ({ planned, pins, payload }) => {
      const commit = this.#written.get(pins.commit ?? "");
      if (!commit) throw new Error(`nobody wrote commit ${pins.commit}`);
      const moved = this.#moved(commit);
      if (moved) throw new EffectRefusal(moved);
      const target = { remote: String(planned.remote), branch: String(planned.branch) };
      return {
        pins: { ...target, commit: commit.id, expected_old: commit.parent },
        paths: [commit.path],
        observed: { commits: 1 },
        payload: () => payload,
        describe: () => Promise.reject(new Error("these commits have no content to describe")),
        execute: async () => {
          const reason = this.#moved(commit);
          if (reason) return { outcome: "refused", reason };
          this.commits.push(commit);
          return { outcome: "accepted" };
        },
      };
    },
  };
}
