// A run that is killed, or that outlives its broker, cannot close its token. So each leaves a note of its process in
// the home, and the broker closes the token of one that has ended. No clock is involved, so sleep breaks nothing.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { builtinCrypto } from "../../node/crypto.ts";
import { startOf } from "./running.ts";

const LOOK_MS = 1000;

const notesIn = (home: string) => join(home, "runs");

/** The name says it all, so that no note is ever half written. */
const nameOf = (digest: string, pid: number) => `${digest} ${pid} ${startOf(pid)}`;

/** Call it before the token leaves this process. Gives the function for when the token has been closed. */
export function noteRunToken(home: string, token: string): () => void {
  const file = join(notesIn(home), nameOf(builtinCrypto.sha256(token), process.pid));
  mkdirSync(notesIn(home), { recursive: true, mode: 0o700 });
  writeFileSync(file, "", { flush: true });
  return () => rmSync(file, { force: true });
}

/** For a broker: looks now, and then until the function that it gives is called. */
export async function closeTokensOfEndedRuns(
  home: string,
  close: (tokenSha256: string) => Promise<unknown>,
): Promise<() => void> {
  async function look(): Promise<void> {
    for (const name of existsSync(notesIn(home)) ? readdirSync(notesIn(home)) : []) {
      const [digest = "", pid] = name.split(" ");
      if (name === nameOf(digest, Number(pid))) continue;
      await close(digest);
      rmSync(join(notesIn(home), name), { force: true });
    }
  }
  // A note stays until its token is closed, so what fails is tried again.
  const tryLook = () => look().catch(() => {});
  await tryLook();
  const timer = setInterval(tryLook, LOOK_MS);
  return () => clearInterval(timer);
}
