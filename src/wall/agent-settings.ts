import { constants, existsSync, mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { distinct } from "../protocol/values.ts";
import type { PrivateHome } from "./home.ts";
import { entriesFor } from "./hosts.ts";
import { readAtOnce, textIfAny } from "./paths.ts";
import { BRIEFING, type Profile, type RunFacts } from "./profiles.ts";

type Members = Record<string, unknown>;

const hasMembers = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

/** The parsers are loaded only for an agent that needs them. */
async function formatOf(
  file: string,
): Promise<{ parse(text: string): unknown; stringify(value: Members): string }> {
  if (file.endsWith(".toml")) return import("smol-toml");
  if (!file.includes("opencode")) return JSON;
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  return {
    stringify: JSON.stringify,
    parse(text) {
      const errors: Parameters<typeof parse>[1] = [];
      const value = parse(text, errors, { allowTrailingComma: true });
      if (errors[0])
        throw new Error(`${printParseErrorCode(errors[0].error)} at character ${errors[0].offset}`);
      return value;
    },
  };
}

/** At any depth, since projects and named profiles repeat the same members. `env` keeps the profile's variables. */
function without(value: unknown, names: readonly string[], variables: RegExp): unknown {
  if (!hasMembers(value)) return value;
  const members = Object.entries(value).filter(([name]) => !names.includes(name));
  const keptOf = (env: Members) =>
    Object.fromEntries(Object.entries(env).filter(([name]) => variables.test(name)));
  return Object.fromEntries(
    members.map(([name, member]) => [
      name,
      name === "env" && hasMembers(member) ? keptOf(member) : without(member, names, variables),
    ]),
  );
}

function merged(theirs: unknown, ours: unknown): unknown {
  if (Array.isArray(theirs) && Array.isArray(ours)) return [...theirs, ...ours];
  if (!hasMembers(theirs) || !hasMembers(ours)) return ours;
  const added = Object.entries(ours).map(([name, member]) => [name, merged(theirs[name], member)]);
  return { ...theirs, ...Object.fromEntries(added) };
}

/** Adds the member at a path to the person's settings, unless they have answered it themselves. */
function withAnswer(theirs: unknown, given: unknown, [name, ...rest]: string[]): unknown {
  if (name === undefined) {
    if (Array.isArray(theirs) && Array.isArray(given)) return distinct([...theirs, ...given]);
    return hasMembers(theirs) && hasMembers(given) ? withAnswer(theirs, given, ["*"]) : theirs || given;
  }
  if (!hasMembers(given)) return theirs;
  const own = hasMembers(theirs) ? theirs : {};
  const added = Object.entries(given)
    .filter(([each]) => name === "*" || each === name)
    .map(([each, member]) => [each, withAnswer(own[each], member, rest)])
    .filter(([, member]) => member !== undefined);
  return added.length > 0 ? { ...own, ...Object.fromEntries(added) } : theirs;
}

/** The agent wrote the copy, so a link there is not followed, and one that is spoilt only means asking again. */
function withAnswers(settings: Members, copy: string, answers: string[], parse: (text: string) => unknown) {
  try {
    const given = parse(readAtOnce(copy, constants.O_NOFOLLOW).toString());
    return answers.reduce((all, path) => withAnswer(all, given, path.split(".")) as Members, settings);
  } catch {
    return settings;
  }
}

/** The model's addresses: every member named like `base_url`, `baseURL` or `ANTHROPIC_BASE_URL`. */
export const modelUrlsIn = (value: unknown): string[] =>
  Object.entries(hasMembers(value) ? value : {}).flatMap(([name, member]) =>
    /base_?url$/i.test(name) && typeof member === "string" ? [member] : modelUrlsIn(member),
  );

/** Puts the agent's settings, login and history in the home, and gives the hosts that its settings name. */
export async function giveAgentSettings(
  home: PrivateHome,
  profile: Profile,
  run: RunFacts,
  briefing = BRIEFING,
): Promise<string[]> {
  for (const name of profile.readable) home.show(home.placeOf(name));
  const history = profile.history(run);
  for (const name of history) mkdirSync(home.placeOf(name), { recursive: true, mode: 0o700 });
  for (const name of [...profile.login, ...history]) home.show(home.placeOf(name), "writable");
  const keep = (name: string, isLogin: boolean) => {
    const copy = join(run.remembered, basename(name));
    mkdirSync(run.remembered, { recursive: true, mode: 0o700 });
    home.writable.add(run.remembered);
    home.keptFiles.push({ path: home.placeOf(name), copy, isLogin });
    return copy;
  };
  for (const name of profile.login) if (!existsSync(home.placeOf(name))) keep(name, true);
  for (const name of profile.privateHistory) home.links[home.placeOf(name)] = join(run.kept, name);
  if (profile.instructions) {
    const file = home.placeOf(profile.instructions);
    home.files[file] = [textIfAny(file), briefing].filter(Boolean).join("\n\n");
  }
  const urls: string[] = [];
  for (const { file: name, without: names, add, answers } of profile.settings) {
    const file = home.placeOf(name);
    const format = await formatOf(name);
    try {
      const text = textIfAny(file)?.trim();
      const theirs = text ? format.parse(text) : {};
      if (!hasMembers(theirs)) throw new Error("it is not an object");
      const settings = merged(without(theirs, names, profile.variables), add(run)) as Members;
      home.files[file] = format.stringify(
        answers ? withAnswers(settings, keep(name, false), answers, format.parse) : settings,
      );
      // Not from the answers, or the agent could allow itself a host.
      urls.push(...modelUrlsIn(settings));
    } catch (cause) {
      // Parsers quote the text around a fault, which may be a key.
      const fault = messageOf(cause).split(/\n|, (?:\.\.\.)?"/)[0];
      throw new WaybillError("file_unreadable", `cannot read the agent's settings ${file}: ${fault}`, {
        cause,
      });
    }
  }
  return entriesFor(urls);
}
