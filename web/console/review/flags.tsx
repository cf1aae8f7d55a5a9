import type { Review } from "../../../src/api/review.ts";
import { Code, Text } from "../../shared/text.tsx";
import { Notice } from "../parts/states.tsx";

/** What to look at first. */
export function Flags({ proposals }: Pick<Review, "proposals">) {
  const flags = proposals.flatMap((proposal) => proposal.flags);
  const findings = proposals.flatMap((proposal) => proposal.findings);
  if (flags.length === 0 && findings.length === 0) {
    const isPush = proposals.some(({ description }) => description.kind === "push");
    return isPush ? <p className="muted">Nothing about it is flagged, so the push is routine.</p> : null;
  }
  return (
    <>
      {findings.length > 0 && (
        <Notice tone="bad" title="It seems to hold a secret">
          <ul className="plain">
            {findings.map(({ path, line, rule, commit }) => (
              <li key={`${commit} ${line} ${rule} ${path}`}>
                <Code>{`${path}:${line}`}</Code> in <Code>{commit.slice(0, 7)}</Code>: <Text>{rule}</Text>
              </li>
            ))}
          </ul>
          <p>Every commit is pushed, so a secret that a later one removes would still be published.</p>
        </Notice>
      )}
      {flags.length > 0 && (
        <Notice tone="warn" title="Look at this first">
          <ul className="plain" aria-label="Flags">
            {flags.map(({ name, message }) => (
              <li key={`${name} ${message}`}>
                <Text>{`It ${message}`}</Text>
              </li>
            ))}
          </ul>
        </Notice>
      )}
    </>
  );
}
