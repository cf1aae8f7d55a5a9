// biome-ignore lint/suspicious/noControlCharactersInRegex: git forbids exactly these
const FORBIDDEN = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|^-|\.$/;
/** Between slashes: nothing, a leading dot, or the ending of a lock file. */
const BAD_COMPONENT = /(^|\/)([./]|$)|\.lock(\/|$)/;

/** Whether `git check-ref-format --branch` takes the name. */
export function isBranchName(name: string): boolean {
  return name !== "HEAD" && name.isWellFormed() && !FORBIDDEN.test(name) && !BAD_COMPONENT.test(name);
}
