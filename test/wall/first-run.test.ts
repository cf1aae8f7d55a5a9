import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { describe, expect, test } from "vitest";
import { lacks, PASSPHRASE, READ_TOKEN, SSHD, sshHost, TOKEN } from "../e2e/setup/support.ts";
import { git } from "../support/git.ts";
import { lacksWall, outputOf } from "../support/person.ts";
import { makeEngineer, makeForge, pushTo, WITH_PASSPHRASE } from "./engineer.ts";
import { certificateFor, serving } from "./support.ts";

const keptToken = (desk, home = ".waybill") =>
  readFileSync(join(desk.home, home, "credentials/origin/token"), "utf8").trim();
const grantsOf = async (desk) => JSON.parse((await desk.must(["grant", "list", "--json"])).stdout).grants;
/** Each prompt is drawn once more when it has been answered, behind this sign. */
const questionsOn = (screen) => screen.match(/(?<=◇ {2})[^\r\n]+/g) ?? [];

describe.skipIf(lacksWall)("the first waybill run", () => {
  test("asks three questions in a terminal, and the commands of Getting started land a push", async () => {
    const forge = await makeForge();
    const desk = await makeEngineer(forge);
    const page = readFileSync(new URL("../../docs/getting-started.md", import.meta.url), "utf8");
    const [start, ...inside] = /^```sh\n(waybill run bash\n.*?)\n```/ms.exec(page)[1].split("\n");
    const config = desk.read(".git/config");

    const { answer, exited, screen } = desk.inTerminal(start.split(" "));
    await answer("press Enter to use the credential that git has");
    await answer("New passphrase", PASSPHRASE);
    await answer("The same passphrase again", PASSPHRASE);
    await answer("$ ", inside.join("\r"));
    await exited;

    expect(questionsOn(screen())).toHaveLength(3);
    expect(screen()).toContain(forge.url);
    expect(screen()).toMatch(
      /one repository is better.*cannot stop.*waybill service install.*The wall holds/s,
    );
    expect(screen()).toMatch(/staged.*Waiting for you: feat\/hello.*: waybill approve\r\n$/s);
    expect(screen()).not.toContain(TOKEN);
    expect(desk.read(".git/config")).toBe(config);
    expect(await git(forge.repo.bare, "branch", "--list", "feat/hello")).toBe("");
    const [grant] = await grantsOf(desk);
    expect(grant).toMatchObject({ ticketless: true, review: true, branches: "**" });
    expect(grant).toMatchObject({ tags: "**", rewrite: true, delete: true, lfs: true });
    expect(Math.round((Date.parse(grant.expires_at) - Date.now()) / 86_400_000)).toBe(30);

    const approved = await desk.approve();
    expect(approved).toContain("+Hello");
    // The README shows these two answers, with a commit, a branch and a receipt of its own.
    const alike = (text) =>
      text.replace(/\b[\da-f]{12} on origin:[\w/-]+/g, "X").replace(/receipt \d+/g, "N");
    const readme = readFileSync(new URL("../../README.md", import.meta.url), "utf8");
    const shown = /```console\n(.*?)\n```/s
      .exec(readme)[1]
      .split("\n")
      .filter((line) => !line.startsWith("$"));
    expect(shown).toHaveLength(2);
    for (const line of shown) expect(alike(screen() + approved)).toContain(alike(line));
    expect(await git(forge.repo.bare, "show", "feat/hello:HELLO.md")).toBe("Hello");
    const again = desk.inTerminal(["waybill", "run", "sh", "-c", "exit 7"]);
    expect([await again.exited, again.screen()]).toEqual([7, ""]);
  });

  test("leaves nothing after Ctrl-C, and asks again for a credential that cannot push", async () => {
    const desk = await makeEngineer({ ...(await makeForge()), token: READ_TOKEN });
    const first = desk.inTerminal(["waybill", "run", "true"]);
    await first.answer("press Enter", TOKEN);
    await first.answer("New passphrase", "\x03");
    expect(await first.exited).toBe(1);
    expect(await desk.sh(`grep -rl ${TOKEN} . || ls -A`)).not.toContain(".waybill");

    const { answer, exited, screen } = desk.inTerminal(["waybill", "run", "true"]);
    await answer("press Enter");
    await answer("Paste a token that can push", TOKEN);
    await answer("New passphrase", PASSPHRASE);
    await answer("again", PASSPHRASE);
    expect(await exited, screen()).toBe(0);
    expect(screen()).toContain("takes no push");
    expect(keptToken(desk)).toBe(TOKEN);
  });

  test.for([".H.waybill-draft/credentials", "H/waybill.json", "H/running"])(
    "is finished by the next, if it was killed once %s was there",
    async (sign) => {
      const desk = await makeEngineer({ ...(await makeForge()), token: undefined });
      desk.write({ token: TOKEN });
      const args = ["run", "--yes", "--home", "../H", "--credential-file", "../token", "git", "fetch"];
      const killed = desk.start(["waybill", ...args], WITH_PASSPHRASE);
      await expect.poll(() => desk.has(`../${sign}`), { timeout: 60_000, interval: 2 }).toBe(true);
      killed.kill("SIGKILL");

      await desk.must(args, WITH_PASSPHRASE);
      expect((await desk.must(args)).stderr).toBe("");
      expect(readdirSync(desk.home).filter((name) => name.includes("draft"))).toEqual([]);
      expect([keptToken(desk, "H"), desk.brokers("H").length]).toEqual([TOKEN, 1]);
    },
  );

  test("makes one home, one broker and one grant when two start at once", async () => {
    const desk = await makeEngineer(await makeForge());
    await Promise.all([desk.setUp(), desk.setUp()]);
    expect(desk.brokers()).toHaveLength(1);
    expect(await grantsOf(desk)).toHaveLength(1);
  });

  test("names the mend for each mistake, and makes no home", async () => {
    const desk = await makeEngineer({ ...(await makeForge()), token: undefined });
    desk.write({ token: TOKEN, wrong: "made-up-wrong", "few/apt-get": "#!/bin/sh\n" });
    await desk.sh("ln -s $(which node git bash setsid stty which env true) few; git init -q lone");
    const faultOf = async (line, options = WITH_PASSPHRASE) => {
      const { code, stderr } = await desk.waybill(["run", ...line.split(" ")], options);
      expect(code, stderr).toBe(1);
      return stderr;
    };
    expect(await faultOf("true")).toContain("in a terminal, or add --yes");
    expect(await faultOf("--yes true")).toContain("Give a token with --credential-file");
    expect(await faultOf("--yes --credential-file ../wrong true")).toContain("Check the token in ../wrong");
    expect(await faultOf("--yes --credential-file ../token true", {})).toContain("set WAYBILL_PASSPHRASE");
    expect(await faultOf("no-such-agent")).toContain("no program called no-such-agent");
    expect(await faultOf("--env UNSET true")).toContain("UNSET: that variable is not set");
    expect(await faultOf("--env KEY=made-up-secret true")).not.toContain("made-up-secret");
    expect(await faultOf("--env WAYBILL_PASSPHRASE true")).toContain("never goes inside");
    expect(await faultOf("--home inner true")).toContain("contains Waybill's home");
    expect(await faultOf("--user nobody --env HOME true")).toContain("are for the wall");
    expect(await faultOf("true", { cwd: desk.home })).toContain("in no git checkout");
    expect(await faultOf("true", { cwd: join(desk.home, "lone") })).toContain("git remote add origin URL");
    const PATH = `${desk.home}/.local/bin:${desk.home}/few`;
    expect(await faultOf("true", { env: { PATH } })).toContain(
      "run: sudo apt-get install bubblewrap socat\n",
    );
    await desk.outside('git config "http.$(git remote get-url origin).waybill" true');
    expect(await faultOf("--yes true")).toContain("origin is a broker already");
    await desk.outside("git init -q --bare inner.git; git remote set-url origin inner.git");
    expect(await faultOf("--yes true")).toContain("contains its own origin");
    expect(existsSync(join(desk.home, ".waybill"))).toBe(false);
  });

  test("makes the first push to an empty repository, whose address is a path", async () => {
    const desk = await makeEngineer(await makeForge());
    await desk.outside("git init -q --bare -b main ../empty.git; git remote set-url origin ../empty.git");
    await desk.setUp();
    expect((await desk.waybill(["run", "git", "push", "-u", "origin", "main"])).stderr).toContain("Staged");
    await desk.approve();
    expect(await desk.outside("git -C ../empty.git rev-parse main")).toBe(
      await desk.outside("git rev-parse HEAD"),
    );
  });

  test("runs no program and no credential helper of the checkout's", async () => {
    const desk = await makeEngineer(await makeForge());
    const planted = `#!/bin/sh\ntouch ${desk.home}/ran\n`;
    desk.write({ "project/bin/git": planted, "project/bin/gh": planted, "project/bin/helper": planted });
    await desk.outside(
      'git config credential.helper ""; git config --add credential.helper "$PWD/bin/helper"',
    );
    desk.env.PATH = `${desk.checkout}/bin:${desk.env.PATH}`;
    await desk.setUp();
    expect(desk.has("../ran")).toBe(false);
  });

  test("offers what gh has for that host and no other, and trusts git's certificate authority", async () => {
    const forge = await makeForge();
    let url = "";
    const desk = await makeEngineer({ ...forge, token: undefined }, async (person) => {
      const { file, ...pair } = certificateFor(person, "localhost");
      const front = createServer(pair, (caller) => {
        const onward = connect(Number(new URL(forge.url).port), "127.0.0.1");
        pipeline(caller, onward, caller, () => {});
      });
      url = `https://localhost:${await serving(person, front)}/project.git`;
      const stored = `[ "$*" = "auth token --hostname ${new URL(url).host}" ] && echo ${TOKEN}`;
      // As the real one does, it gives an enterprise token for any host.
      person.write({ ".local/bin/gh": `#!/bin/sh\nprintenv GH_ENTERPRISE_TOKEN || { ${stored}; }\n` });
      await person.sh(`git config --global http.sslCAInfo ${file}`);
    });
    await desk.outside(`git remote set-url origin ${url}`);
    const env = { ...WITH_PASSPHRASE.env, GH_ENTERPRISE_TOKEN: "made-up-for-another-host" };
    expect((await desk.must(["run", "--yes", "git", "fetch"], { env })).stderr).toContain("that gh has");
    expect(keptToken(desk)).toBe(TOKEN);
  });

  test("uses a home that init made, keeps its policy, and leaves another broker's login alone", async () => {
    const forge = await makeForge();
    const desk = await makeEngineer(forge);
    desk.write({ token: TOKEN });
    const party = ["--human", "pat", "--yes"];
    await desk.must(["init", "--home", "../other", ...party], WITH_PASSPHRASE);
    await desk.must(["login", "../other/identities/pat.json"]);
    const login = desk.read("../.config/waybill/human.json");
    await desk.must(
      ["init", "--remote", `app=${forge.url}`, "--credential-file", "../token", ...party],
      WITH_PASSPHRASE,
    );

    await desk.setUp();
    expect((await desk.waybill(["run", "sh", "-c", pushTo("feat/x")])).stderr).toContain(
      "branch_not_allowed",
    );
    const { stderr } = await desk.waybill(["run", "git", "push", "origin", "HEAD:agent/x"]);
    expect(stderr).toContain(`waybill approve --as ${desk.home}/.waybill/identities/pat.json\n`);
    expect(desk.read("../.config/waybill/human.json")).toBe(login);
    expect(readdirSync(join(desk.home, ".waybill/credentials"))).toEqual(["app"]);
  });

  test("logs in at the new home, and keeps an earlier login", async () => {
    const desk = await makeEngineer(await makeForge());
    await desk.must(["init", "--home", "../other", "--human", "pat", "--yes"], WITH_PASSPHRASE);
    await desk.must(["login", "../other/identities/pat.json"]);
    const login = desk.read("../.config/waybill/human.json");
    const [, kept] = /go back to it: waybill login (.*)/.exec((await desk.setUp()).stderr);
    expect(readFileSync(kept, "utf8")).toBe(login);
    expect((await desk.must(["whoami"])).stdout).toContain("owner");
  });

  test.skipIf(lacks(SSHD))(
    "pushes to an SSH origin with the person's SSH agent, also after a new login",
    async () => {
      const [host, { work }] = await Promise.all([sshHost(), makeForge()]);
      const desk = await makeEngineer({ url: host.url, work, token: undefined }, async (person) => {
        // Ssh finds the home folder in the list of users, whatever HOME says.
        const uid = process.getuid() || 65534;
        writeFileSync(join(person.dir, "passwd"), `pat:x:${uid}:${uid}::${person.home}:/bin/sh\n`);
        person.replace("/etc/passwd", join(person.dir, "passwd"));
        mkdirSync(join(person.home, ".ssh"));
        for (const name of ["writer", "known_hosts"])
          copyFileSync(join(host.dir, name), join(person.home, ".ssh", name));
        person.own();
      });
      await desk.outside(`git remote set-url origin ${host.url}`);
      async function logIn(name) {
        desk.env.SSH_AUTH_SOCK = join(desk.home, name);
        const agent = desk.start(["ssh-agent", "-D", "-a", desk.env.SSH_AUTH_SOCK]);
        await desk.appears(`../${name}`);
        expect((await outputOf(desk.start(["ssh-add", "../.ssh/writer"]))).code).toBe(0);
        return agent;
      }
      expect((await desk.waybill(["run", "--yes", "true"], WITH_PASSPHRASE)).stderr).toContain("ssh-add");

      const agent = await logIn("first.sock");
      expect((await desk.setUp()).stderr).toContain("your own SSH set-up");
      await desk.waybill([
        "run",
        "sh",
        "-c",
        `git fetch -q && git reset -q --hard origin/main && ${pushTo("feat/x")}`,
      ]);
      agent.kill();
      await logIn("second.sock");
      await desk.approve();
      expect(await git(new URL(host.url).pathname, "show", "feat/x:HELLO.md")).toBe("Hello");
    },
  );
});
