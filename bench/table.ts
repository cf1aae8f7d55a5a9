// Judges rows, and prints them as the table of docs/performance.md.
import { figure, type Row } from "./support/bench.ts";

const MEMORY_LIMIT_MB = 250;

// A figure that could not be measured is NaN, and so meets no target.
const meetsTarget = ({ result }: Row) =>
  !result || ("atLeast" in result ? result.value >= result.atLeast : result.value <= result.atMost);
const fitsMemory = ({ peakMb = 0 }: Row) => peakMb < MEMORY_LIMIT_MB;

export const isMet = (row: Row) => meetsTarget(row) && fitsMemory(row);

const line = (...cells: string[]) => `| ${cells.join(" | ")} |`;
const boldUnless = (isFine: boolean, text: string) => (isFine ? text : `**${text}**`);

const COLUMNS = ["Work", "Measured", "Result", "Target", `Peak memory (limit ${MEMORY_LIMIT_MB} MB)`];
export const HEADER = `${line(...COLUMNS)}\n${line(...COLUMNS.map(() => "---"))}`;

export function formatRow(row: Row): string {
  const { name, measured, result, peakMb } = row;
  return line(
    name,
    measured,
    result ? boldUnless(meetsTarget(row), `${figure(result.value)} ${result.unit}`) : "",
    result ? ("atLeast" in result ? `≥ ${result.atLeast}` : `≤ ${result.atMost}`) : "",
    peakMb === undefined ? "" : boldUnless(fitsMemory(row), `${figure(peakMb)} MB`),
  );
}
