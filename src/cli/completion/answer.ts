import { SECOND } from "../../protocol/time.ts";
import { buildProgram, type NamedSpec } from "../program.ts";
import { repliesFor, wordsUpTo } from "./bash-line.ts";
import { type Lister, type Offer, offerFor, subcommandsOf } from "./offers.ts";

/** How long a press of Tab waits for the broker. */
const PATIENCE_MS = 2 * SECOND;

type SpecsFor = (name: string | undefined) => NamedSpec[];

async function offerAt(words: string[], specsFor: SpecsFor): Promise<Offer> {
  const [before, current = ""] = [words.slice(0, -1), words.at(-1)];
  const specs = specsFor(before[0]);
  const program = buildProgram(specs);
  if (before.join() === "help")
    return {
      kind: "words",
      words: [{ value: "all", about: "list every command" }, ...subcommandsOf(program)],
    };
  const list: Lister = async (name, { given, withBranches }) => {
    const { listOf } = await import("./lists.ts");
    const asking = { given, withBranches, isForAgent: specs[0]?.[1].group === "agent" };
    // With no login, or no broker, there is nothing to offer, and a message would garble the line.
    return listOf(name, { ...asking, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => []);
  };
  return offerFor(program, before, current, list);
}

/**
 * What the scripts of `waybill completion` run at each Tab. Bash gives its line and the part that it will replace,
 * and the other shells give words. The answer is the kind of offer, and then a word to a line.
 */
export async function answerShell([shell, ...given]: string[], specsFor: SpecsFor): Promise<void> {
  const [line = "", replaced = ""] = given;
  const words = shell === "bash" ? wordsUpTo(line) : given;
  const offer: Offer = words.length > 0 ? await offerAt(words, specsFor) : { kind: "files" };
  const offered = offer.kind === "words" ? offer.words : [];
  const lines =
    shell === "bash"
      ? repliesFor(
          line,
          replaced,
          offered.map(({ value }) => value),
        )
      : offered.map(({ value, about = "" }) => `${value}\t${about}`);
  process.stdout.write(`${[offer.kind, ...lines].join("\n")}\n`);
}
