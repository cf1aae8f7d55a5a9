import { Fragment } from "react";
import { fillCommand, keyArgument } from "../../src/api/commands.ts";
import { sentence, spoken } from "../../src/api/vocabulary.ts";

// Controls, and all that reorders text or is drawn as nothing. Line feeds, tabs and emoji styles are ordinary.
const UNSEEN =
  /((?![\n\t]|[\ufe0e-\ufe0f])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

const codePointOf = (character: string) =>
  `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/** For where no element can stand, such as a title. */
export function visible(text: string): string {
  return text.replace(new RegExp(UNSEEN, "gu"), (character) => `<${codePointOf(character)}>`);
}

/** Somebody's text, with each character that cannot be seen replaced by a mark that names it. */
export function Text({ children }: { children: string | undefined }) {
  return (children ?? "").split(UNSEEN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="unseen">
        {codePointOf(part)}
      </mark>
    ),
  );
}

export function Code({ children }: { children: string | undefined }) {
  return (
    <code>
      <Text>{children}</Text>
    </code>
  );
}

export function Prose({ children }: { children: string | undefined }) {
  return (
    <p className="prose">
      <Text>{children}</Text>
    </p>
  );
}

/** One of the broker's own hints, with its commands set as code and made ready to paste. */
export function Hint({ children, id }: { children: string; id?: string | undefined }) {
  const filled = (part: string) =>
    id === undefined ? part : part.replace(/\bKEY\b/g, () => keyArgument(id));
  return children
    .split("`")
    .map((part, index) => (
      <Fragment key={index}>
        {index % 2 === 0 ? <Text>{filled(part)}</Text> : <Code>{fillCommand(part, { KEY: id })}</Code>}
      </Fragment>
    ));
}

export { sentence, spoken };

const OPENER = /^(an?|the|this|that|these|its?|no|nobody|nothing|only|there|some|every|each|you|your) /;

/** A message may begin with a name, a key or a path, and a capital would make that another one. */
export const capitalised = (message: string) => (OPENER.test(message) ? sentence(message) : message);

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
