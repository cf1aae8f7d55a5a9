// Some questions take a chain of reads, each of which follows from the answer before. The chain is nearly always
// the same as last time, so all of it is asked for at once.
import { askForge, type ForgeAccess } from "./api.ts";

const MOST_AT_ONCE = 6;
const MOST_QUESTIONS = 1000;

/** The reads that each question last took, as JSON of their route and params. The oldest comes first. */
const chains = new Map<string, string[]>();

/** `answer` reads through the access that it is given. No answer is remembered, only what was asked. */
export async function readTogether<T>(
  access: ForgeAccess,
  question: string,
  answer: (access: ForgeAccess) => Promise<T>,
): Promise<T> {
  const id = JSON.stringify([access.api, access.owner, access.repo, question]);
  const ask = (read: string) => askForge(access, ...(JSON.parse(read) as [string, object]));
  const begun = new Map(chains.get(id)?.map((read) => [read, ask(read)]));
  // One that turns out not to be needed may fail unheard.
  for (const reading of begun.values()) reading.catch(() => {});
  const chain = new Set<string>();
  const result = await answer({
    ...access,
    read(route, params) {
      const read = JSON.stringify([route, params]);
      chain.add(read);
      return begun.get(read) ?? ask(read);
    },
  });
  chains.delete(id);
  chains.set(id, [...chain].slice(0, MOST_AT_ONCE));
  for (const oldest of chains.keys()) if (chains.size > MOST_QUESTIONS) chains.delete(oldest);
  return result;
}
