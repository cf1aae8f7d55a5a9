/**
 * Controls can drive a terminal; format characters, separators and characters that are drawn as nothing can reorder or
 * hide what a reviewer reads. The two selectors that choose an emoji's style are left alone.
 * Made on demand, as looking up these classes would slow every command's start.
 */
const unprintable = () =>
  /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]|(?![\ufe0e\ufe0f])\p{Default_Ignorable_Code_Point}/gu;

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

const jsonEscaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/**
 * JSON text that is inert in a terminal and parses to the same value. JSON itself escapes only the first 32 controls,
 * and the others can stand nowhere but in a string.
 */
export function printableJson(json: string): string {
  return json.replace(/[\u007f-\uffff]+/g, (beyondAscii) =>
    beyondAscii.replace(unprintable(), (character) => character.split("").map(jsonEscaped).join("")),
  );
}
