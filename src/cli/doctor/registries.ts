// A package that is published reaches its users with no push, so a registry's token is a way around the broker too.
import { homedir } from "node:os";
import { join } from "node:path";
import { findingsOn, type ProbeResult } from "./findings.ts";
import { textOf } from "./probes.ts";

const TOKEN_NAME =
  /^(NPM_(\w+_)?TOKEN|(NODE|YARN_NPM)_AUTH_TOKEN|NPM_CONFIG_.*_AUTH(TOKEN)?|(TWINE|FLIT|UV_PUBLISH)_(PASSWORD|TOKEN)|(POETRY_)?PYPI_\w*(TOKEN|PASSWORD)\w*|CARGO_REGISTR\w+_TOKEN|(GEM_HOST|RUBYGEMS|NUGET|HEX)_API_KEY|DOCKER(HUB)?_(TOKEN|PASSWORD))$/i;
const TOKEN_VALUE = /\b(npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50}|rubygems_[0-9a-f]{48}|dckr_pat_[\w-]{20})/;

/** A value that only names a variable is no token. */
const STORES: [file: string, sign: RegExp][] = [
  [".npmrc", /^[^#;\n]*\b_(authToken|auth|password) *= *(?!"?\$\{)\S/m],
  [".yarnrc.yml", /^\s*npmAuth(Token|Ident): *(?!["']?\$\{)\S/m],
  [".pypirc", /^\s*password *[=:] *\S/m],
  [".config/pypoetry/auth.toml", /= *"/],
  [".cargo/credentials.toml", /^\s*token *=/m],
  [".cargo/credentials", /^\s*token *=/m],
  [".gem/credentials", /: *\S/],
  [".local/share/gem/credentials", /: *\S/],
  [".docker/config.json", /"(auth|identitytoken)" *: *"[^"]/],
];

/** No registry says whether a token may publish without being asked to, so each counts. */
export function checkRegistries(): ProbeResult[] {
  const variables = Object.entries(process.env)
    .filter(([name, value]) => value && (TOKEN_NAME.test(name) || TOKEN_VALUE.test(value)))
    .map(([name]) => `the variable ${name}`);
  const files = STORES.filter(([file, sign]) => sign.test(textOf(join(homedir(), file)))).map(([file]) =>
    join(homedir(), file),
  );
  return [...variables, ...files].map((holder) =>
    findingsOn("credentials").open(
      `${holder} holds a package registry's token, which may publish`,
      "Take it from this user. For private packages, use a mirror that needs no token to read.",
    ),
  );
}
