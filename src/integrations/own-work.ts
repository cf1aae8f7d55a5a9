import type { Answer } from "../api/views.ts";
import { type EventName, MAX_REASON_LENGTH } from "../api/vocabulary.ts";
import type { Client } from "../client/client.ts";
import { delegate } from "../client/tracing.ts";
import { WaybillError } from "../protocol/errors.ts";

/** Nobody verifies their own work, so with no verifier named a person is asked. */
const DEFAULT_EXPECTATION = "review";

/** The lifecycle of work that an agent's runtime gives to itself. Events are written in the order they were given. */
export class OwnWork {
  readonly #client: Client;
  readonly #key: string;
  readonly #expected: string;
  #last: Promise<unknown> = Promise.resolve();

  constructor(client: Client, key: string, expected = DEFAULT_EXPECTATION) {
    this.#client = client;
    this.#key = key;
    this.#expected = expected;
  }

  /** A refusal throws. */
  write(request: () => Promise<Answer>): Promise<Answer> {
    const written = this.#last.then(request).then((answer) => {
      if (answer.decision !== "REJECT") return answer;
      const [first] = answer.reasons;
      throw new WaybillError(first?.code ?? "error", `${this.#key}: ${first?.message}`);
    });
    this.#last = written.catch(() => {});
    return written;
  }

  delegated(reason: string, handoff_id?: string): Promise<Answer> {
    const fields = { key: this.#key, handoff_id, expected_artifact: this.#expected };
    const to = this.#client.identity.name;
    return this.write(() =>
      delegate(this.#client, { ...fields, to, reason: reason.slice(0, MAX_REASON_LENGTH) }),
    );
  }

  report(event: EventName, reason?: string): Promise<Answer> {
    const input = { key: this.#key, event, reason: reason?.slice(0, MAX_REASON_LENGTH) };
    return this.write(() => this.#client.call("report", input));
  }
}
