// Package managers get the person's registries without their tokens, and caches that nothing outside reads.
import { join } from "node:path";
import type { PrivateHome } from "./home.ts";
import { entriesFor } from "./hosts.ts";
import { textIfAny } from "./paths.ts";

interface Manager {
  files: string[];
  /** The lines of those files that come along. */
  kept: RegExp;
  variables: string[];
  /** The public registry, allowed unless a line or variable that matches `replacedBy` names another. */
  usual: string[];
  replacedBy: RegExp;
}

const MANAGERS: Manager[] = [
  {
    files: [".npmrc", ".yarnrc", ".yarnrc.yml"],
    kept: /^((@[\w.-]+:)?registry|npmRegistryServer|ignore-scripts|save-exact|min-release-age)\b/,
    variables: ["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    usual: ["registry.npmjs.org", "registry.yarnpkg.com"],
    replacedBy: /^(npm_config_)?registry\b(?!.*registry\.npmjs\.org)/im,
  },
  {
    files: [".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"],
    kept: /^(\[[^\]]*\]+\s*$|(index-url|extra-index-url|url|name|default)\s*=(?!\s*\[[^\]]*$)|\s+https?:)/,
    variables: ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"],
    usual: ["pypi.org", "files.pythonhosted.org"],
    replacedBy: /^(index-url|PIP_INDEX_URL)\b(?!.*pypi\.org)/m,
  },
  {
    files: [".cargo/config.toml", ".cargo/config"],
    kept: /^\s*(\[[^\]]*\]\s*$|(registry|index|replace-with|protocol)\s*=)/,
    variables: [],
    usual: ["index.crates.io", "static.crates.io"],
    replacedBy: /^\s*replace-with/m,
  },
  {
    files: [".config/go/env"],
    kept: /^GO(PROXY|SUMDB|NOSUMDB|PRIVATE|FLAGS)=/,
    variables: ["GOPROXY"],
    usual: ["proxy.golang.org", "sum.golang.org"],
    replacedBy: /^GOPROXY=(?!.*proxy\.golang\.org)/m,
  },
];

const withoutPasswords = (text: string) => text.replace(/(?<=:\/\/)[^/\s]*@/g, "");

/** Copies the registry settings, and gives the hosts that they name and the variables for inside. */
export function givePackageSettings(home: PrivateHome, cache: string) {
  const variables: Record<string, string> = {
    XDG_CACHE_HOME: cache,
    npm_config_cache: join(cache, "npm"),
    BUN_INSTALL_CACHE_DIR: join(cache, "bun"),
    GOMODCACHE: join(cache, "go"),
  };
  for (const name of [".cargo/registry", ".cargo/git"]) home.links[home.placeOf(name)] = join(cache, name);
  const hosts = MANAGERS.flatMap((manager) => {
    const said: string[] = [];
    for (const file of manager.files.map((name) => home.placeOf(name))) {
      const lines = textIfAny(file)?.split(/\r?\n/);
      if (!lines) continue;
      home.files[file] = `${withoutPasswords(lines.filter((line) => manager.kept.test(line)).join("\n"))}\n`;
      said.push(home.files[file]);
    }
    for (const name of manager.variables.filter((name) => process.env[name])) {
      variables[name] = withoutPasswords(process.env[name] ?? "");
      said.push(`${name}=${variables[name]}`);
    }
    const text = said.join("\n");
    const named = entriesFor(text.match(/https?:\/\/[^\s"',|]+/g) ?? []);
    return manager.replacedBy.test(text) ? named : [...named, ...manager.usual];
  });
  return { hosts, variables };
}
