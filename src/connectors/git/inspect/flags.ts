// What sets a push apart from a routine one. A change to these rules needs a new FLAG_RULES, since routine grants sign it.
import type { Finding, Flag } from "../../../api/review.ts";
import { listed } from "../../../protocol/reasons.ts";
import type { Sliced } from "../../../protocol/steps.ts";
import { buildRoleOf } from "./build-files.ts";
import type { FileChange } from "./changes.ts";
import type { LineCounts } from "./line-counts.ts";

const MUCH = { lines: 500, files: 10 };
const LARGE = { lines: 2000, files: 100, bytes: 2 ** 20 };
const EXECUTABLE = "100755";

/** The flags that name files, in the order in which they are shown. */
const WORDS = {
  dependencies: "changes dependencies",
  build_scripts: "changes build scripts",
  binary: "adds or changes a binary file",
  link: "adds or changes a symbolic link",
  submodule: "adds or moves a submodule",
  executable: "makes a file executable",
};

export interface PushFacts {
  paths: readonly string[];
  /** What each new commit changes, so a file that is added and then removed counts. */
  changes: readonly FileChange[];
  lines: LineCounts;
  packBytes: number;
  doubtfulSecrets: readonly Finding[];
}

export function* flagsOfPush(push: PushFacts): Sliced<Flag[]> {
  const { paths, changes, lines, doubtfulSecrets } = push;
  const files = new Map(Object.keys(WORDS).map((name) => [name, new Set<string>()]));
  const note = (name: keyof typeof WORDS | undefined, path: string) => name && files.get(name)?.add(path);
  const deleted = new Set<string>();
  for (const path of paths) {
    note(buildRoleOf(path), path);
    yield;
  }
  for (const { path, status, oldMode, newMode } of changes) {
    if (status === "D" && !lines.moved.has(path)) deleted.add(path);
    if (status !== "D" && lines.binary.has(path)) note("binary", path);
    if (newMode === "120000") note("link", path);
    if (newMode === "160000") note("submodule", path);
    if (newMode === EXECUTABLE && oldMode !== EXECUTABLE) note("executable", path);
    yield;
  }
  const ofFiles = Object.entries(WORDS).flatMap(([name, words]) => {
    const found = [...(files.get(name) ?? [])];
    return found.length > 0 ? [{ name, message: `${words}: ${listed(found)}` }] : [];
  });
  return [...secretFlags(doubtfulSecrets), ...ofFiles, ...sizeFlags(push, deleted.size)];
}

function secretFlags(doubtful: readonly Finding[]): Flag[] {
  const places = doubtful.map(({ path, line, commit }) => `${path} line ${line} (in ${commit.slice(0, 12)})`);
  const message = `may hold a secret, as the password in a URL: ${listed(places)}`;
  return places.length > 0 ? [{ name: "doubtful_secret", message, needs_person: true }] : [];
}

function sizeFlags({ paths, lines, packBytes }: PushFacts, deletedFiles: number): Flag[] {
  const changed = lines.added + lines.deleted;
  const much = [
    lines.deleted >= MUCH.lines && `${lines.deleted} lines`,
    deletedFiles >= MUCH.files && `${deletedFiles} files`,
  ].filter(Boolean);
  const large = [
    !lines.isWhole && "more than could be counted",
    changed >= LARGE.lines && `${changed} changed lines`,
    paths.length >= LARGE.files && `${paths.length} files`,
    packBytes >= LARGE.bytes && `${(packBytes / 2 ** 20).toFixed(1)} MiB`,
  ].filter(Boolean);
  return [
    ...(much.length > 0 ? [{ name: "deletes_much", message: `deletes much: ${much.join(", ")}` }] : []),
    ...(large.length > 0 ? [{ name: "large", message: `is very large: ${large.join(", ")}` }] : []),
  ];
}
