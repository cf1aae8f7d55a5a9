import { entry, type ReasonEntry } from "../../../src/protocol/reasons/entry.ts";
import { explain, type Reason } from "../../../src/protocol/reasons.ts";
import { Code, Hint, Text } from "../../shared/text.tsx";

const MAX_SHOWN = 10;

/** Everybody who tries the buttons meets these two, and the broker's advice is about commands that the page lacks. */
const OF_THE_BUTTONS: Record<string, ReasonEntry | undefined> = {
  idempotency_key_reserved: entry(
    "duplicate",
    "nobody",
    "This task is already claimed.",
    "Release the claim, and it can be claimed again.",
  ),
  duplicate_idempotency_key: entry(
    "duplicate",
    "nobody",
    "This task is already finished, and must not be done twice.",
    "New work needs a new `idempotency_key` in its packet.",
  ),
};

export const meaningOf = (code: string) => OF_THE_BUTTONS[code] ?? explain(code);

/** What was found, and who would act on it. `id` is the handoff's key. */
export function Reasons({ reasons, id }: { reasons: readonly Reason[]; id: string | undefined }) {
  return (
    <ul className="reasons">
      {reasons.slice(0, MAX_SHOWN).map(({ code, message }, index) => {
        const known = meaningOf(code);
        return (
          <li key={index}>
            The check found: <Text>{message.replace(/\.?$/, ".")}</Text> <Code>{code}</Code>
            {known && (
              <p className="muted">
                {known.actor !== "nobody" && `In real use, the ${known.actor} would act next. `}
                <Hint id={id}>{known.hint}</Hint>
              </p>
            )}
          </li>
        );
      })}
      {reasons.length > MAX_SHOWN && <li>The answer as JSON, below, lists the other reasons.</li>}
    </ul>
  );
}
