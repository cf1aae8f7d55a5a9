import { counted, isMet, type Row } from "./frame.ts";

const WIDTHS = [66, 10, 9, 9, 8];
const VALUE_WIDTH = 30;
const TARGET_WIDTH = 18;

const figure = (value: number) =>
  value >= 100 ? counted(Math.round(value)) : `${Number(value.toPrecision(3))}`;
const shown = (value: number | undefined, unit: string) => (value === undefined ? "" : figure(value) + unit);

function line([name = "", ...cells]: string[], value: string, target: string, verdict: string): string {
  const figures = cells.map((cell, index) => cell.padStart(WIDTHS[index + 1] ?? 0));
  const tail = `${value.padEnd(VALUE_WIDTH)} ${target.padEnd(TARGET_WIDTH)} ${verdict}`;
  return `${name.padEnd(WIDTHS[0] ?? 0)} ${figures.join(" ")}  ${tail}`.trimEnd();
}

export const HEADER = line(["", "rate", "p50", "p99", "peak"], "result", "target", "");

export function formatRow(row: Row): string {
  const { name, timing, peakMb, value, unit = "", atLeast, atMost, peakLimitMb } = row;
  const targets = [
    atLeast !== undefined && `≥ ${atLeast}`,
    atMost !== undefined && `≤ ${atMost}`,
    peakLimitMb !== undefined && `< ${peakLimitMb} MB`,
  ];
  const met = isMet(row);
  return line(
    [
      `  ${name}`,
      shown(timing?.rate, "/s"),
      shown(timing?.p50Ms, " ms"),
      shown(timing?.p99Ms, " ms"),
      shown(peakMb, " MB"),
    ],
    shown(value, ` ${unit}`),
    targets.filter(Boolean).join(", "),
    met === undefined ? "" : met ? "met" : "MISSED",
  );
}
