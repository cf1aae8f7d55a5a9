// Syntax colours for a review, in the console and in a terminal.
import bash from "refractor/bash";
import c from "refractor/c";
import { refractor } from "refractor/core";
import cpp from "refractor/cpp";
import csharp from "refractor/csharp";
import css from "refractor/css";
import docker from "refractor/docker";
import go from "refractor/go";
import hcl from "refractor/hcl";
import ini from "refractor/ini";
import java from "refractor/java";
import javascript from "refractor/javascript";
import json from "refractor/json";
import jsx from "refractor/jsx";
import kotlin from "refractor/kotlin";
import makefile from "refractor/makefile";
import markup from "refractor/markup";
import php from "refractor/php";
import python from "refractor/python";
import ruby from "refractor/ruby";
import rust from "refractor/rust";
import sql from "refractor/sql";
import swift from "refractor/swift";
import toml from "refractor/toml";
import tsx from "refractor/tsx";
import typescript from "refractor/typescript";
import yaml from "refractor/yaml";

// biome-ignore format: a list of names
const GRAMMARS = [
  bash, c, cpp, csharp, css, docker, go, hcl, ini, java, javascript, json, jsx,
  kotlin, makefile, markup, php, python, ruby, rust, sql, swift, toml, tsx, typescript, yaml,
];
for (const grammar of GRAMMARS) refractor.register(grammar);

/** Endings and names of files that the library does not know a language by. */
// biome-ignore format: a table
const ALIASES = {
  bash: ["zsh"], c: ["h"], cpp: ["cc", "cxx", "hpp"], hcl: ["tf"], javascript: ["mjs", "cjs"],
  markup: ["vue", "svelte"], rust: ["rs"], typescript: ["mts", "cts"],
};
refractor.alias(ALIASES);

export type Token = string | { type: string; content: Token | Token[] };

// The library's own `highlight` decodes entities through `innerHTML`, which the console's policy forbids.
const prism = refractor as unknown as { tokenize(text: string, grammar: unknown): Token[] };

/** Cuts text into tokens, if the language of this file is known. */
export function tokenizerFor(path: string): ((text: string) => Token[]) | undefined {
  const language = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  if (!refractor.listLanguages().includes(language)) return undefined;
  return (text) => prism.tokenize(text, refractor.languages[language]);
}
