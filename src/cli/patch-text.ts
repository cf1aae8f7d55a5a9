// One file's patch for a terminal: in colour where it has that, and side by side where it is wide.
import type { Token } from "../client/syntax.ts";
import { printableLines } from "../protocol/printable.ts";
import { paint } from "./output.ts";

export interface Screen {
  /** Zero for a file or a pipe. */
  columns: number;
  tokenizerFor?: ((path: string) => ((text: string) => Token[]) | undefined) | undefined;
}

/** The grammars are loaded only where colours can be seen. */
export async function screenOfOutput(): Promise<Screen> {
  const { isTTY, columns } = process.stdout;
  const hasColours = paint("red", "") !== "";
  return {
    columns: isTTY ? columns : 0,
    tokenizerFor: hasColours ? (await import("../client/syntax.ts")).tokenizerFor : undefined,
  };
}

const WIDE = 180;
const COLOURED_UP_TO = { characters: 40_000, line: 1000 };
/** Each of these is one cell wide, and none looks like the bar between the two sides. */
const NARROW = /^[\t\n -\u02ff]*$/;

type Colour = Exclude<Parameters<typeof paint>[0], readonly unknown[]>;
const SIGN_COLOURS: Record<string, Colour> = { "+": "green", "-": "red", "@": "cyan" };
/** Red and green stay the marks of a change. Nothing is dimmed, since code can be written to look like a comment. */
const SYNTAX_COLOURS: [RegExp, Colour][] = [
  [/^(keyword|tag|atrule)$/, "magenta"],
  [/string|^(attr-value|regex|char)$/, "cyan"],
  [/^(number|boolean|constant)$/, "yellow"],
];

interface PatchLine {
  sign: string;
  pieces: { text: string; colour: Colour | undefined }[];
}

function piecesOf(token: Token | Token[], colour?: Colour): PatchLine["pieces"] {
  if (Array.isArray(token)) return token.flatMap((each) => piecesOf(each, colour));
  if (typeof token === "string") return [{ text: token, colour }];
  return piecesOf(token.content, SYNTAX_COLOURS.find(([kind]) => kind.test(token.type))?.[1] ?? colour);
}

/** Line by line, so that nothing which one line leaves open colours the next. A removed line is all red. */
function linesOf(patch: string, tokenize: ((text: string) => Token[]) | undefined): PatchLine[] {
  return patch.split("\n").map((line) => {
    const [sign, text] = [line.slice(0, 1), line.slice(1)];
    const isColoured =
      tokenize &&
      "+ ".includes(sign) &&
      text.length <= COLOURED_UP_TO.line &&
      !/[\u{10000}-\u{10ffff}]/u.test(text);
    return { sign, pieces: piecesOf(isColoured ? tokenize(text) : text) };
  });
}

/** `from` and `to` count characters of the text after the sign. */
function drawn({ sign, pieces }: PatchLine, from = 0, to = Infinity): string {
  const usual = SIGN_COLOURS[sign];
  const runs = [{ text: sign, colour: usual }];
  let at = 0;
  for (const { text, colour = usual } of pieces) {
    const part = text.slice(Math.max(from - at, 0), Math.max(to - at, 0));
    const last = runs.at(-1);
    if (last && last.colour === colour) last.text += part;
    else if (part) runs.push({ text: part, colour });
    at += text.length;
  }
  return runs.map(({ text, colour }) => (colour ? paint(colour, text) : text)).join("");
}

/** A removed line stands beside the line that is added in its place. */
function pairsOf(lines: PatchLine[]): [PatchLine | undefined, PatchLine | undefined][] {
  const pairs: [PatchLine | undefined, PatchLine | undefined][] = [];
  let unpaired = 0;
  for (const line of lines) {
    if (line.sign === "-") pairs.push([line, undefined]);
    else if (line.sign === "+") pairs[unpaired] = [pairs[unpaired++]?.[0], line];
    else unpaired = pairs.push([line, line]);
  }
  return pairs;
}

const lengthOf = (line: PatchLine | undefined) =>
  line?.pieces.reduce((sum, { text }) => sum + text.length, 0) ?? 0;

/** A long line goes on in the rows below, so nothing is cut. */
function sideBySide(lines: PatchLine[], columns: number): string[] {
  const width = Math.floor((columns - "    ".length - " │ ".length) / 2) - "+".length;
  return pairsOf(lines).flatMap(([old, now]) => {
    if (old && !"- ".includes(old.sign)) return drawn(old);
    const rows = Math.max(Math.ceil(Math.max(lengthOf(old), lengthOf(now)) / width), 1);
    const cell = (line: PatchLine | undefined, row: number) => {
      const left = Math.min(lengthOf(line) - row * width, width);
      return line && (row === 0 || left > 0)
        ? drawn(line, row * width, (row + 1) * width) + " ".repeat(width - left)
        : " ".repeat(width + 1);
    };
    return Array.from({ length: rows }, (_, row) => `${cell(old, row)} │ ${cell(now, row)}`.trimEnd());
  });
}

export function describePatch(
  file: { path: string; status: string; patch: string },
  { columns, tokenizerFor }: Screen,
): string {
  const patch = printableLines(file.patch.replace(/\n$/, ""));
  const tokenize = patch.length <= COLOURED_UP_TO.characters ? tokenizerFor?.(file.path) : undefined;
  const isSplit = columns >= WIDE && ["modified", "renamed"].includes(file.status) && NARROW.test(patch);
  const rows = isSplit
    ? sideBySide(linesOf(patch.replaceAll("\t", "    "), tokenize), columns)
    : linesOf(patch, tokenize).map((line) => drawn(line));
  return rows.map((row) => `    ${row}`).join("\n");
}
