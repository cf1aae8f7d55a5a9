/**
 * Controls can drive a terminal; format characters and separators can reorder or hide what a reviewer reads.
 * Made on demand, as looking up these classes would slow every command's start.
 */
const unprintable = () => /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

const escaped = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** Somebody's text as one inert line. */
export function printable(text: string): string {
  return text.replace(unprintable(), escaped);
}

/** The same, keeping line feeds and tabs. */
export function printableLines(text: string): string {
  return text.replace(unprintable(), (character) =>
    "\n\t".includes(character) ? character : escaped(character),
  );
}
