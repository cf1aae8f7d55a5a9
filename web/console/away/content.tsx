import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import type { Landing } from "../../../src/api/away.ts";
import { toolOutputText } from "../../../src/api/call-text.ts";
import { Code, sentence, spoken, Text } from "../../shared/text.tsx";
import { call } from "../api.ts";
import { Facts } from "../parts/facts.tsx";
import { Loaded } from "../parts/states.tsx";
import { PlainEffect } from "../review/proposal.tsx";
import { SubjectContext } from "../review/view.ts";
import { Views } from "../review/views.tsx";

/** What a landing changed, in the review's own viewer. */
export function LandedContent({ landing }: { landing: Landing }) {
  const { receipt, key, effect } = landing;
  const { action, pins } = effect;
  // It is not read again at each new receipt, since what has landed does not change.
  const query = useQuery({
    queryKey: ["landed", receipt],
    queryFn: () => call("landed", { receipt }),
    refetchOnWindowFocus: false,
  });
  const subject = useMemo(() => ({ id: key, action, landed: receipt }), [key, action, receipt]);
  const version = useMemo(() => ({ approval: { action, params: pins } }), [action, pins]);
  return (
    <Loaded query={query}>
      {({ description, output, lack }) => (
        <div className="flow">
          {lack && (
            <p className="lead" data-tone="warn">
              <Text>{lack}</Text>
            </p>
          )}
          {description?.kind === "push" ? (
            <SubjectContext value={subject}>
              <Views proposal={version} push={description} />
            </SubjectContext>
          ) : description && description.kind !== "merge" ? (
            <PlainEffect description={description} pins={pins} />
          ) : (
            <Facts
              rows={Object.entries(pins).map(([name, value]) => [
                sentence(spoken(name)),
                <Code key={name}>{value}</Code>,
              ])}
            />
          )}
          {output && (
            <>
              <h3>The answer that it got</h3>
              <pre className="block">
                <Text>{toolOutputText(output) ?? JSON.stringify(output, null, 2)}</Text>
              </pre>
            </>
          )}
        </div>
      )}
    </Loaded>
  );
}
