// Git's meters, such as "Receiving objects:  45% (450/1000), 1.20 MiB | 300.00 KiB/s".
const METER =
  /(?:[A-Z][a-z]{1,15} objects|Resolving deltas|Checking connectivity): +\d(?:[\d %(),./|]|[KMG]iB|bytes|(?<=\/)s){0,80}/g;
const PROGRESS_LINE =
  /^(remote: )?((\w+ objects|Resolving deltas|Checking connectivity):|Delta compression|Total \d)/;

/** The last meter in some output. An upstream may write anything there, so nothing else of it is passed on. */
export const lastMeterIn = (output: string) =>
  output
    .match(METER)
    ?.at(-1)
    ?.replace(/[ ,.]+$/, "")
    .replace(/ +/g, " ");

export function withoutProgress(stderr: string): string {
  return stderr
    .split(/[\r\n]+/)
    .filter((line) => !PROGRESS_LINE.test(line) && !line.startsWith("error: failed to push some refs"))
    .join(" ");
}
