import { spawnSync } from "node:child_process";
import { WaybillError } from "../../protocol/errors.ts";
import { printableLines } from "../../protocol/printable.ts";
import { isObject, own } from "../../protocol/values.ts";

const STEP = /\.([A-Za-z_]\w*)|\.?\[(\d*)\]/g;
const PATH = new RegExp(`^(?=\\.)(?:${STEP.source})+$`);

/** What a path such as `.[].title` selects. Undefined for anything else, an error included, which is left to jq. */
function follow(expression: string, value: unknown): unknown[] | undefined {
  const parts = expression.split("|").map((part) => part.trim());
  if (!parts.every((part) => part === "." || PATH.test(part))) return undefined;
  let values = [value];
  for (const [, name, index] of parts.join("").matchAll(STEP)) {
    const fits = (each: unknown) =>
      each === null ? index !== "" : name ? isObject(each) : Array.isArray(each);
    if (!values.every(fits)) return undefined;
    values = values.flatMap((each) => {
      if (index === "") return each as unknown[];
      return [own((each ?? {}) as Record<string, unknown>, name ?? String(Number(index))) ?? null];
    });
  }
  return values;
}

function runJq(expression: string, value: unknown): unknown[] {
  // The space keeps an expression that starts with a dash from being an option.
  const options = { input: JSON.stringify(value), encoding: "utf8", maxBuffer: 2 ** 28 } as const;
  const { error, status, stdout, stderr } = spawnSync("jq", ["--compact-output", ` ${expression}`], options);
  if ((error as NodeJS.ErrnoException | undefined)?.code === "ENOENT") {
    const remedy = "install it, or use a plain path such as .[0].number, or leave --jq out";
    throw new WaybillError("bad_option", `this --jq expression needs the program jq; ${remedy}`);
  }
  if (status !== 0) throw new WaybillError("bad_option", stderr?.trim().split("\n")[0] || "jq failed");
  return stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** As gh prints each result: text bare, null as an empty line, and the rest as JSON. */
export const select = (expression: string, value: unknown): string[] =>
  (follow(expression, value) ?? runJq(expression, value)).map((each) =>
    typeof each === "string" || each === null
      ? printableLines(each?.replaceAll("\r\n", "\n") ?? "")
      : JSON.stringify(each),
  );
