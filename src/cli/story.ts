import { byAttempt, LACKING_WORDS, type StoryStep } from "../api/story.ts";
import { quoted } from "../api/wording.ts";
import type { Client } from "../client/client.ts";
import { printable } from "../protocol/printable.ts";
import { paint } from "./output.ts";

/** An operation with the whole of its story, however many pages that takes. */
export async function readWithStory(client: Client, name: string) {
  const { story, ...detail } = await client.call("show", { key: name, story: true });
  const steps = story?.steps ?? [];
  for (let before = story?.earlier; before !== undefined; ) {
    const page = await client.call("show", { key: detail.operation_id, story: true, story_before: before });
    steps.unshift(...(page.story?.steps ?? []));
    before = page.story?.earlier;
  }
  return { detail, steps };
}

function describeStep({ receipt, time, text, words, lacks, reasons = [], link, state }: StoryStep): string[] {
  const when = `${time.slice(0, 19).replace("T", " ")} UTC`;
  const details = [
    ...(words === undefined ? [] : quoted(words).split("\n")),
    ...reasons.map(({ code, message }) => `  ${printable(`${code}: ${message}`)}`),
    ...(lacks ? [`  ${LACKING_WORDS[lacks]}`] : []),
    ...(link ? [`  ${printable(link.url)}`] : []),
  ];
  const after = state ? `, ${paint("bold", `now ${state}`)}` : "";
  return [
    `  ${when}  ${printable(text)} (receipt ${receipt}${after})`,
    ...details.map((line) => `    ${line}`),
  ];
}

export function describeStory(steps: readonly StoryStep[], attempts: number): string {
  return byAttempt(steps, attempts)
    .flatMap((part) => [paint("bold", part.title), ...part.steps.flatMap(describeStep)])
    .join("\n");
}
