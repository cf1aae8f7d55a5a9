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

type Token = string | { type: string; content: Token | Token[] };

function nodeOf(token: Token): object {
  if (typeof token === "string") return { type: "text", value: token };
  return { type: "syntax", kind: token.type, children: [token.content].flat().map(nodeOf) };
}

// The library's own `highlight` decodes entities through `innerHTML`, which the console's policy forbids.
const prism = refractor as unknown as {
  tokenize(text: string, grammar: unknown): Token[];
};
const highlighter = {
  highlight: (text: string, language: string) =>
    prism.tokenize(text, refractor.languages[language]).map(nodeOf),
};

/** The options that have `tokenize` colour this file, if its language is known. */
export function colouringOf(path: string) {
  const language = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  const isKnown = refractor.listLanguages().includes(language);
  return isKnown ? { highlight: true as const, refractor: highlighter as never, language } : {};
}
