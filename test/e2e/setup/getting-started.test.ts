import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { BIN, scratch } from "../../support/cli.ts";
import { GIT_ENV, git } from "../../support/git.ts";
import { DOWN, freePort, gitHost, inTerminal, lacks, PASSPHRASE, PYTHON, TOKEN } from "./support.ts";

const root = resolve(BIN, "../../..");

test.skipIf(lacks(PYTHON))("the commands of Getting started for a broker by hand land a push", async () => {
  const [host, port] = [await gitHost(), await freePort()];
  const page = readFileSync(resolve(root, "docs/getting-started.md"), "utf8");
  const [install] = page.split("\n## 2.");
  const [, byHand] = page.split("\n## A broker by hand");
  const script = [...(install + byHand).matchAll(/^```sh\n(.*?)^```/gms)]
    .map(([, block]) => block)
    .join("")
    // The tests run on what this line has built, and must leave the usual port alone.
    .replace("npm run setup\n", "")
    .replace("waybill init", `$& --url http://127.0.0.1:${port}`)
    .replace("waybill serve &", '$& trap "kill $!" EXIT; echo "Go on?"; read -r')
    .replace("git push", "$& && exit 1");
  const env = { ...GIT_ENV, HOME: scratch(), TERM: "xterm" };
  const { answer, exited, screen } = inTerminal(["bash", "-ec", script], { cwd: root, env });

  await answer("URL or path", host.url);
  await answer("A token that can push", TOKEN);
  await answer("Your name");
  await answer("Your agent's name");
  await answer("New passphrase", PASSPHRASE);
  await answer("The same passphrase again", PASSPHRASE);
  await answer("Log in here");
  await answer("start work of its own");
  await answer("listening on");
  await answer("Passphrase for key", PASSPHRASE);
  await answer("What about hello?", DOWN);
  await answer("Passphrase for key", PASSPHRASE);

  expect(await exited, screen()).toBe(0);
  expect(screen()).toMatch(/staged.*\+Hello.*verified/s);
  expect(await git(host.repo.bare, "show", "agent/hello:HELLO.md")).toBe("Hello");
});
