import { explain, type Reason } from "../../../src/protocol/reasons.ts";
import { Code, Hint, Text } from "../../shared/text.tsx";

const MAX_SHOWN = 10;

export function Reasons({
  reasons,
  withAdvice = false,
}: {
  reasons: readonly Reason[];
  withAdvice?: boolean;
}) {
  return (
    <ul className="reasons">
      {reasons.slice(0, MAX_SHOWN).map(({ code, message }, index) => {
        const advice = withAdvice ? explain(code) : undefined;
        return (
          <li key={index}>
            <Code>{code}</Code> <Text>{message}</Text>
            {advice && (
              <p className="muted">
                Next ({advice.actor}): <Hint>{advice.hint}</Hint>
              </p>
            )}
          </li>
        );
      })}
      {reasons.length > MAX_SHOWN && <li>and {reasons.length - MAX_SHOWN} more</li>}
    </ul>
  );
}
