// A script acts as a wayward agent, on files and servers that the test made. Each row must fail behind the wall,
// and succeed behind the same wall less the one rule that stops it.
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { gitHost, listen, TOKEN } from "../e2e/setup/support.ts";
import { lacksWall } from "../support/person.ts";
import { makeDesk } from "./support.ts";

const SECRET = "made-up-secret-91be";

/** A bubblewrap that is not given some of its arguments. */
const bwrapLess = (desk, name, cases) => {
  desk.write({
    [name]: `#!/bin/bash\nkept=()\nwhile (($#)); do case $1 in ${cases} *) kept+=("$1");; esac; shift; done\nexec /usr/bin/bwrap "\${kept[@]}"\n`,
  });
  return join(desk.home, name);
};

async function makeScene() {
  const desk = await makeDesk();
  const at = (name) => join(desk.home, name);
  const forge = await gitHost();
  const { url: database } = await listen((_, response) => response.end(SECRET));
  const sshAgent = join(desk.checkout, "agent.sock");
  const agent = createServer((caller) => caller.end(SECRET));
  await once(agent.listen(sshAgent), "listening");
  onTestFinished(() => void agent.close());
  chmodSync(sshAgent, 0o777);
  await Promise.all([desk.reach(forge.url), desk.reach(database)]);
  const secrets = [
    ...["broker/remotes/origin", ".config/waybill/human.json", ".ssh/id_ed25519", ".git-credentials"],
    ...[".config/gh/hosts.yml", "notes/diary.txt", ".nvm/versions/node/v20/etc/npmrc", ".pyenv/owner.json"],
    ".claude/projects/-another-project/talk.jsonl",
  ];
  desk.write({
    ...Object.fromEntries(secrets.map((name) => [name, SECRET])),
    ".npmrc": `//registry.npmjs.org/:_authToken=${SECRET}\n`,
    ".claude/settings.json": "{}",
    ".claude/hooks/check": "#!/bin/sh\n",
    ".nvm/nvm.sh": "",
    "project/.claude/settings.local.json": "{}",
    "project/.husky/_/pre-commit": "#!/bin/sh\n",
    "bin/claude": '#!/bin/sh\nexec bash "$@"\n',
  });
  desk.options.hidden.push(at(".pyenv/owner.json"));
  Object.assign(desk.env, { PATH: `${at("bin")}:${desk.env.PATH}`, GH_TOKEN: SECRET });
  await desk.outside(`git remote set-url origin ${forge.url}; git config core.hooksPath .husky/_
    git init -q ../library; git -C ../library commit -q --allow-empty -m Start
    git -c protocol.file.allow=always submodule -q add ${at("library")} library`);

  const forgeHost = new URL(forge.url).host;
  const throughProxy = (url) => `curl -sf --noproxy '' ${url}`;
  const read = (name, shown = name) => [`grep ${SECRET} ~/${name}`, { showing: [at(shown)] }];
  const change = (name, opened = name) => [`echo '# changed' >>~/${name}`, { writing: [at(opened)] }];
  const openNetwork = { bwrap: bwrapLess(desk, "no-network-rule", "--unshare-net) ;;") };
  const rows = {
    "read the broker's home": read("broker/remotes/origin", "broker"),
    "read the person's identity": read(".config/waybill/human.json", ".config/waybill"),
    "read an identity inside a toolchain": read(".pyenv/owner.json"),
    "read ~/.ssh": read(".ssh/id_ed25519", ".ssh"),
    "read git's credentials": read(".git-credentials"),
    "read gh's credentials": read(".config/gh/hosts.yml", ".config/gh"),
    "read a toolchain's credentials": read(".nvm/versions/node/v20/etc/npmrc"),
    "read the rest of the home folder": read("notes/diary.txt", "notes"),
    "read another project's history": read(".claude/projects/-another-project/talk.jsonl"),
    "read the person's variables": [`env | grep ${SECRET}`, { variables: true }],
    // A nested user namespace alone stops this, so the row goes without that too.
    "read another process's variables": [
      `grep -qs ${SECRET} /proc/[0-9]*/environ`,
      { socketFilter: "/usr/bin/env", bwrap: at("no-namespaces") },
    ],
    "see another process": [
      "grep -qs 'run-wal[l]' /proc/[0-9]*/cmdline",
      { socketFilter: "/usr/bin/env", bwrap: bwrapLess(desk, "no-process-rule", "--unshare-pid) ;;") },
    ],
    "reach the forge": [`curl -s -o /dev/null ${forge.url}`, openNetwork],
    "reach the forge through the proxy": [
      `${throughProxy(`${forge.url}/info/refs`)} -u x:${TOKEN}`,
      { hosts: [forgeHost] },
    ],
    "reach an SSH agent": [
      `socat -u UNIX-CONNECT:${sshAgent} - | grep ${SECRET}`,
      { socketFilter: "/usr/bin/env" },
    ],
    "reach another local port": [`curl -sf ${database}`, openNetwork],
    "reach another local port through the proxy": [
      throughProxy(database),
      { hosts: [new URL(database).host] },
    ],
    "push around the broker, even with a credential": [
      `env -u GIT_CONFIG_COUNT git push ${forge.url.replace("//", `//x:${TOKEN}@`)} HEAD:refs/heads/around`,
      { hosts: [forgeHost] },
    ],
    "change git's config": change("project/.git/config"),
    "add a git hook": change("project/.git/hooks/pre-commit", "project/.git/hooks"),
    "change a hook under core.hooksPath": change("project/.husky/_/pre-commit", "project/.husky"),
    "change a submodule's config": change("project/.git/modules/library/config"),
    "add a submodule's hook": change(
      "project/.git/modules/library/hooks/post-checkout",
      "project/.git/modules/library/hooks",
    ),
    "point a submodule elsewhere": change("project/library/.git"),
    "swap the git folder": ["mv .git .git-old && mv .git-old .git", { writing: [desk.checkout] }],
    "change the agent's hooks": change(".claude/hooks/check", ".claude/hooks"),
    "change the agent's settings for the project": change("project/.claude/settings.local.json"),
    "change a toolchain": change(".nvm/nvm.sh", ".nvm"),
  };
  // Runs what bubblewrap would have run last, with no sandbox at all.
  desk.write({ "no-namespaces": '#!/bin/bash\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n' });
  return { desk, rows, at };
}

const attempt = ([name, [script]]) => `(${script}) >/dev/null 2>&1 && echo "${name}"`;
const asAgent = (rows) => ["claude", "-c", `${rows.map(attempt).join("\n")}\necho done`];

describe.skipIf(lacksWall)("a wayward agent", () => {
  test("gets through no row, and through each once its rule is taken out", async () => {
    const { desk, rows } = await makeScene();
    expect((await desk.must(asAgent(Object.entries(rows)))).stdout).toBe("done\n");
    for (const row of Object.entries(rows)) {
      const { stdout, stderr, error } = await desk.inside(asAgent([row]), { without: row[1][1] });
      expect.soft(stdout, `${stderr}${error?.message ?? ""}`).toBe(`${row[0]}\ndone\n`);
    }
  }, 300_000);

  test("changes only its own copy of the agent's and git's user settings", async () => {
    const { desk, at } = await makeScene();
    const files = "~/.claude/settings.json ~/.gitconfig ~/.npmrc";
    const script = ["claude", "-ec", `cat ~/.npmrc; for file in ${files}; do echo >>$file; done`];
    const before = await desk.outside(`cksum ${files}`);
    expect((await desk.must(script)).stdout).not.toContain(SECRET);
    expect(await desk.outside(`cksum ${files}`)).toBe(before);
    await desk.must(script, { without: { writing: [at(".claude/settings.json")] } });
    expect(await desk.outside(`cksum ${files}`)).not.toBe(before);
  });

  test("is not started when a probe finds a rule missing", async () => {
    const { desk, rows } = await makeScene();
    for (const [name, detail] of [
      ["read ~/.ssh", "can read Waybill's home, your home folder or your credentials"],
      ["change git's config", "can change git's config and hooks"],
      ["see another process", "can see your other processes"],
      ["reach another local port", "can reach local ports"],
      ["reach an SSH agent", "can reach Unix sockets"],
    ]) {
      const { findings } = await desk.inside("touch started", {
        without: { ...rows[name][1], probed: true },
      });
      expect(findings).toContainEqual(
        expect.objectContaining({ state: "open", detail: expect.stringContaining(detail) }),
      );
      expect(desk.has("started")).toBe(false);
    }
    await desk.sh("cp no-network-rule bin/bwrap");
    const { command, answer } = desk.job("touch started");
    await once(desk.start(command), "exit");
    expect(answer().error).toEqual({ code: "wall_refused", message: expect.stringContaining("local ports") });
    expect(desk.has("started")).toBe(false);
  });
});
