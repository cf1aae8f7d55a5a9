// The reference pages that are made from the built product. Run as a script, it writes them.
import { readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { ACTOR_NAMES } from "../dist/api/next-steps.js";
import { REASONS } from "../dist/index.js";

const load = createRequire(import.meta.url);
const NOTICE = "<!-- Written by `npm run docs`. -->";

const cell = (text) =>
  text.replaceAll("|", "\\|").replace(/\*\*(?![^`]*`(?:[^`]*`[^`]*`)*[^`]*$)/g, "\\*\\*");
const table = (heading, rows) =>
  [heading, heading.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map(cell).join(" | ")} |`)
    .join("\n");

function reasonCodes() {
  const byState = Object.entries(REASONS).reduce(
    (groups, entry) => groups.set(entry[1].state, [...(groups.get(entry[1].state) ?? []), entry]),
    new Map(),
  );
  const sections = [...byState].map(([state, entries]) => {
    const rows = entries.map(([code, { meaning, actor, hint }]) => [
      `\`${code}\``,
      meaning,
      ACTOR_NAMES[actor] ?? actor,
      hint,
    ]);
    return `## ${state}\n\n${table(["Code", "Meaning", "Who acts", "How"], rows)}`;
  });
  const intro =
    "A refusal lists its reasons, and takes its state from the first. A code may be followed by a colon and a field.\n`waybill explain CODE` prints one.";
  return ["# Reason codes", NOTICE, intro, ...sections].join("\n\n");
}

const COMMON = ["--as", "--url"];

function usageOf(command, name) {
  if (command.commands.length > 0)
    return command.commands.flatMap((each) => usageOf(each, `${name} ${each.name()}`));
  const words = command.registeredArguments.map((argument) =>
    argument.required ? `<${argument.name()}>` : `[${argument.name()}]`,
  );
  const rows = command.options
    .filter(({ long, hidden }) => !hidden && !COMMON.includes(long))
    .map(({ flags, description }) => [`\`${flags}\``, description]);
  const summary = command.description().replace(/^./, (first) => first.toUpperCase());
  return [
    `### ${[name, ...words].join(" ").replaceAll("<", "&lt;")}`,
    `${summary}.`,
    ...(rows.length > 0 ? [table(["Option", "Meaning"], rows)] : []),
  ];
}

const GROUPS = {
  person: "For people",
  agent: "For agents",
  operator: "For operators",
  offline: "With no broker",
};

function commands() {
  const specs = readdirSync(new URL("../dist/bin/commands", import.meta.url))
    .filter((file) => file.endsWith(".cjs"))
    .map((file) => ({ name: basename(file, ".cjs"), ...load(`../dist/bin/commands/${file}`).spec }));
  const sections = Object.entries(GROUPS).flatMap(([group, heading]) => [
    `## ${heading}`,
    ...specs
      .filter((spec) => spec.group === group)
      .flatMap(({ name, summary, examples, define }) => {
        const command = new Command(name).description(summary);
        define(command);
        return [...usageOf(command, name), `\`\`\`sh\n${examples.join("\n")}\n\`\`\``];
      }),
  ]);
  const intro = `Every command takes \`--json\`. It exits 0 when it is done, 2 when it is refused or finds a problem, 3 when its request is kept
for later, 4 when the outcome is unknown, and 1 when it could not run. A command that talks to a broker also takes \`--as FILE\` and \`--url URL\`.

${table(
  ["Variable", "Stands for"],
  [
    ["`WAYBILL_IDENTITY`", "`--as`. With neither, the identity is the one that `waybill login` saved."],
    ["`WAYBILL_URL`", "`--url`. With neither, the address is the one in the identity."],
    ["`WAYBILL_HOME`", "`--home`"],
    ["`WAYBILL_PASSPHRASE`", "The prompt for a person's key"],
    ["`WAYBILL_CLAIM_TOKEN`", "The token that `claim` saved for this folder"],
    ["`WAYBILL_PRIVATE_NETWORK`", "Your word that plain HTTP to another host is safe"],
    ["`NO_COLOR`", "No colour, as in a pipe"],
  ],
)}`;
  return ["# Commands", NOTICE, intro, ...sections].join("\n\n");
}

export const PAGES = { "docs/reason-codes.md": `${reasonCodes()}\n`, "docs/cli.md": `${commands()}\n` };

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, content] of Object.entries(PAGES)) writeFileSync(path, content);
}
