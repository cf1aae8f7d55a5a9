import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PASSPHRASE } from "../e2e/setup/support.ts";
import { commitFiles, git } from "../support/git.ts";
import { lacksWall } from "../support/person.ts";
import { makeEngineer, makeForge, WITH_PASSPHRASE } from "../wall/engineer.ts";

describe.skipIf(lacksWall)("waybill run", () => {
  test("opens a repository that .gitmodules names only once its person has agreed", async () => {
    const forge = await makeForge();
    const desk = await makeEngineer(forge);
    const { root, bare, work } = forge.repo;
    const names = (name) => `[submodule "${name}"]\npath = ${name}\nurl = ../${name}.git\n`;
    for (const name of ["lib", "private"]) await git(root, "clone", "--quiet", "--bare", bare, `${name}.git`);
    await desk.setUp();
    await commitFiles(work, { ".gitmodules": names("lib") });
    await git(work, "push", "--quiet", "origin", "main");
    // The checkout's own copy is the agent's.
    desk.write({ [join("project", ".gitmodules")]: names("private") });
    async function endGrant() {
      const { grants } = JSON.parse((await desk.must(["grant", "list", "--json"])).stdout);
      await desk.must(["grant", "revoke", grants.find(({ state }) => state === "live").id]);
    }
    const remotes = () => Object.keys(JSON.parse(desk.read("../.waybill/waybill.json")).remotes);

    await endGrant();
    const unasked = await desk.must(["run", "true"], WITH_PASSPHRASE);
    expect(unasked.stderr).toMatch(/Agents may not fetch the submodule \S+lib\.git/);
    expect(remotes()).toEqual(["origin"]);

    await endGrant();
    const { answer, exited, screen } = desk.inTerminal(["waybill", "run", "true"]);
    await answer("Passphrase for key", PASSPHRASE);
    await answer("Let agents read them too?", "y");
    expect(await exited, screen()).toBe(0);
    expect(remotes()).toEqual(["origin", "lib"]);

    await endGrant();
    const renewed = await desk.must(["run", "true"], WITH_PASSPHRASE);
    expect(renewed.stderr).toMatch(/Agents may fetch the submodule \S+lib\.git/);
  });
});
