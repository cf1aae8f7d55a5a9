// The two ways to write an ssh address (git-clone, "GIT URLs").
import { unescape as decoded } from "node:querystring";

export interface SshAddress {
  /** Ssh's last arguments before the command. */
  destination: string[];
  path: string;
}

const AS_URL = /^ssh:\/\/((?:[^@/[\]]+@)?)(?:\[([\da-fA-F:.]+)\]|([^@:/[\]]+))(?::(\d{1,5})?)?(\/.*)$/;
const AS_FOR_SCP = /^((?:[^@:/[\]]+@)?[^@:/[\]]+):(?!\/\/|:)([^[\]]+)$/;

/** As one word for a shell. It is how git quotes a path, which hosts that have no shell rely on. */
export const inQuotes = (word: string) => `'${word.replace(/['!]/g, "'\\$&'")}'`;

/** Undefined for any other address, and for rare spellings, which are left to git. */
export function sshAddressOf(url: string): SshAddress | undefined {
  const asUrl = url.startsWith("ssh://") ? AS_URL.exec(decoded(url)) : null;
  const [, user = "", literal, name, port, inUrl] = asUrl ?? [];
  const [, host, path] = asUrl ? ["", user + (literal ?? name), inUrl] : (AS_FOR_SCP.exec(url) ?? []);
  // Git refuses what a program could take for an option.
  if (!host || !path || host.startsWith("-") || path.startsWith("-")) return undefined;
  return { destination: [...(port ? ["-p", port] : []), "--", host], path: path.replace(/^\/~/, "~") };
}
