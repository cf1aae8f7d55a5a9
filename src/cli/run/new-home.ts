import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { foundHome } from "../../broker/home/init.ts";
import type { NewRemote } from "../../broker/home/remote-setup.ts";
import { loginFile, readIdentity, saveLogin } from "../../node/identity.ts";
import { realOf, shellWord } from "../../wall/paths.ts";
import { tell } from "./notices.ts";
import { anyPortMarkIn } from "./places.ts";
import { freePort, urlAt } from "./port.ts";

export const PERSON = "owner";
export const AGENT = "builder";

/** An earlier login may be the only copy of its key, so it is kept beside the new one. */
function logIn(file: string): void {
  const login = loginFile("human");
  if (existsSync(login)) {
    const kept = login.replace(/json$/, `${Date.now()}.json`);
    renameSync(login, kept);
    tell(`Your login at another broker is kept. To go back to it: waybill login ${shellWord(kept)}`);
  }
  saveLogin(readIdentity(file));
}

/** Made beside its place and then moved there, so that a home is whole or absent however this process ends. */
export async function makeHome(
  dir: string,
  remote: NewRemote,
  passphrase: string | undefined,
): Promise<void> {
  const place = realOf(dir);
  const draft = join(dirname(place), `.${basename(place)}.waybill-draft`);
  const forget = () => rmSync(draft, { recursive: true, force: true });
  const interrupted = () => {
    forget();
    process.kill(process.pid, "SIGINT");
  };
  forget();
  mkdirSync(dirname(place), { recursive: true });
  process.once("SIGINT", interrupted);
  try {
    const party = { humans: [{ name: PERSON, passphrase }], agents: [AGENT] };
    await foundHome({
      ...party,
      dir: draft,
      remotes: [remote],
      url: urlAt(await freePort()),
      branches: ["**"],
    });
    writeFileSync(anyPortMarkIn(draft), "");
    renameSync(draft, place);
    logIn(join(place, "identities", `${PERSON}.json`));
  } finally {
    process.off("SIGINT", interrupted);
    forget();
  }
}
