import type { ExtractVerification } from "../ledger/verify-extract.ts";
import { printable } from "../protocol/printable.ts";
import { paint } from "./output.ts";

export function describeExtract(result: ExtractVerification): string {
  const { problem, as_of, receipts, key, broker } = result;
  if (problem) {
    const place = problem.line === null ? "" : ` at line ${problem.line}`;
    return `${paint("red", "Broken")}${place}: ${printable(problem.message)} (${problem.code})`;
  }
  const details = [
    "Each is signed by the broker, and has not been changed.",
    `At ${as_of?.time} the broker signed that these were all of this operation's receipts, in this order, up to receipt ${as_of?.seq} of its chain.`,
    ...result.rotations.map(({ seq, kid }) => `Receipt ${seq} hands the chain over to key ${kid}.`),
    ...result.unchecked.map(({ message }) => `Not checked: ${message}.`),
  ];
  const what = `${receipts} ${receipts === 1 ? "receipt" : "receipts"} of ${key} from ${broker}`;
  const headline = `${paint("green", "Verified")} an extract, which is not the whole chain: ${printable(what)}.`;
  return [headline, ...details.map((detail) => `  ${printable(detail)}`)].join("\n");
}
