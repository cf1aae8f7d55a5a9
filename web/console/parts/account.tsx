import { describeUsage, WHOSE_WORDS } from "../../../src/api/account-text.ts";
import type { AttemptUsage } from "../../../src/api/views.ts";
import { Prose, Text } from "../../shared/text.tsx";
import { Panel } from "./states.tsx";

interface Props {
  agent: string;
  words: string | undefined;
  usage?: AttemptUsage[] | undefined;
}

/** What the agent says of its own work, kept apart from what the broker saw. */
export function AgentsAccount({ agent, words, usage = [] }: Props) {
  if (words === undefined && usage.length === 0) return null;
  return (
    <Panel title="The agent's own account">
      {words !== undefined && (
        <>
          <p>
            The last words of <Text>{agent}</Text>. {WHOSE_WORDS}:
          </p>
          <blockquote>
            <Prose>{words}</Prose>
          </blockquote>
        </>
      )}
      {usage.map((total) => (
        <p key={total.attempt}>{describeUsage(total)}</p>
      ))}
    </Panel>
  );
}
