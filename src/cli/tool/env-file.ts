import { parseEnv } from "node:util";
import type { Secrets } from "../../connectors/redact.ts";
import { readText } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";

/** An empty line, a comment, or one variable. Node's parser guesses at anything else, and so would cut a secret short. */
const ENTRY =
  /[^\S\n]*(?:#.*|(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*("[^"\0]*"|'[^'\0]*'|`[^`\0]*`|(?![ \t"'`“‘])[^#\n\0]*?)(?:[ \t]*(?<=[ \t])#.*)?)?[^\S\n]*(?:\n|$)/y;

/** No line is quoted in an error, since any may be a secret. */
export function readEnvFile(file: string): Secrets {
  const text = readText(file, "the secrets").replace(/\r\n?/g, "\n");
  const secrets = new Map<string, string>();
  for (let at = 0; at < text.length; at = ENTRY.lastIndex) {
    const bad = (fault: string) =>
      new WaybillError("bad_option", `line ${text.slice(0, at).split("\n").length} of ${file} ${fault}`);
    ENTRY.lastIndex = at;
    const [entry, name, value = ""] = ENTRY.exec(text) ?? [];
    if (entry === undefined)
      throw bad(
        "is not NAME=value. A value with a # or a quotation mark goes in quotes of a kind that it lacks",
      );
    if (/^(?!').*\$\{/s.test(value))
      throw bad("names a variable, and none is filled in. Write the value out, or put it in single quotes");
    if (name) secrets.set(name, value && (parseEnv(`NAME=${value}`).NAME ?? ""));
  }
  if (secrets.size === 0) throw new WaybillError("bad_option", `${file} has no line such as NAME=value`);
  return Object.fromEntries(secrets);
}
