// Words such as "Closes #12", on which a forge acts when their pull request is merged.
import { distinct } from "../../protocol/values.ts";

const VERB = String.raw`\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[:\s*_\[<(]{1,20}`;
const REPOSITORY = String.raw`[\w.-]{1,100}/[\w.-]{1,100}`;
const SHORT = `(${REPOSITORY})?(?:[#!]|GH-)`;
const ADDRESS = String.raw`https?://(?:[^\s/]{1,200}/){1,4}(${REPOSITORY})/(?:issues|pulls?)/`;
const CLOSING = new RegExp(String.raw`${VERB}(?:${SHORT}|${ADDRESS})(\d{1,10})`, "gi");

/** Each as `#12`, or as `owner/name#12` if it is not in this repository. */
export function issuesClosedBy(texts: readonly string[], repository: string): string[] {
  const found = texts.flatMap((text) => [...text.matchAll(CLOSING)]);
  return distinct(
    found.map(([, named, addressed, number]) => {
      const place = named ?? addressed ?? repository;
      return `${place.toLowerCase() === repository.toLowerCase() ? "" : place}#${number}`;
    }),
  );
}
