// biome-ignore lint/suspicious/noControlCharactersInRegex: git forbids exactly these
const FORBIDDEN = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|^-|\.$/;

const isComponent = (part: string) => part !== "" && !part.startsWith(".") && !part.endsWith(".lock");

/** Whether `git check-ref-format --branch` takes the name. */
export function isBranchName(name: string): boolean {
  return (
    name !== "HEAD" && name.isWellFormed() && !FORBIDDEN.test(name) && name.split("/").every(isComponent)
  );
}
