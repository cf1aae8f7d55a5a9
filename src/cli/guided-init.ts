import { intro, password, text } from "@clack/prompts";
import { type NewRemote, transportOf } from "../broker/remote-setup.ts";
import { readText } from "../node/files.ts";
import { nameSchema } from "../protocol/scalars.ts";
import { answered } from "./confirm.ts";

export interface Party {
  remotes: NewRemote[];
  agents: string[];
  humans: string[];
}

const output = process.stderr;

async function askName(message: string, usual: string): Promise<string> {
  const validate = (typed: string | undefined) =>
    !typed || nameSchema.safeParse(typed).success ? undefined : "Use letters, digits and _ . @ -";
  return answered(await text({ message, placeholder: usual, defaultValue: usual, validate, output }));
}

async function askCredential({ url }: NewRemote): Promise<string | undefined> {
  if (transportOf(url) === "http") {
    return (
      answered(
        await password({
          message: `A token that can push to ${URL.parse(url)?.host} (empty for none)`,
          output,
        }),
      ) || undefined
    );
  }
  if (transportOf(url) !== "ssh") return undefined;
  const file = answered(await text({ message: "The file of a deploy key that can push there", output }));
  return file ? readText(file, "the deploy key") : undefined;
}

/** Asks for whatever the command line left out. */
export async function askForTheRest(given: Party): Promise<Party> {
  intro("Set up a Waybill broker", { output });
  const remotes = [...given.remotes];
  if (remotes.length === 0) {
    const validate = (typed: string | undefined) =>
      typed ? undefined : "The broker needs somewhere to push.";
    remotes.push({
      name: "origin",
      url: answered(await text({ message: "The repository's URL or path", validate, output })).trim(),
    });
  }
  for (const remote of remotes) remote.credential ??= await askCredential(remote);
  const humans =
    given.humans.length > 0
      ? given.humans
      : [await askName("Your name, as the one who sends and approves", "owner")];
  const agents = given.agents.length > 0 ? given.agents : [await askName("Your agent's name", "builder")];
  return { remotes, humans, agents };
}
