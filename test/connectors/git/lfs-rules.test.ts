import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { isSafeName } from "../../../src/client/submodules.ts";
import { follow } from "../../../src/connectors/git/lfs/access.ts";
import { parsePointer, pointerIdOf } from "../../../src/connectors/git/lfs/pointer.ts";
import { beside, isSameRepository, resolveUrl } from "../../../src/connectors/git/submodules.ts";
import { lacks, SSHD, sshHost } from "../../e2e/setup/support.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { lfsHost, pointerTo, sha256 } from "../../support/lfs.ts";
import { open, project } from "./harness.ts";

const OBJECT = { oid: sha256("art"), size: 3 };
const POINTER = pointerTo("art");

test.for([
  ["as git-lfs writes it", POINTER, OBJECT],
  ["with CRLF and blank lines", `\n${POINTER.replaceAll("\n", "\r\n\r\n")}`, OBJECT],
  ["with an extension", POINTER.replace("oid", `ext-0-zip sha256:${sha256("x")}\noid`), OBJECT],
  ["of the first version", POINTER.replace(/https\S+/, "http://git-media.io/v/2"), OBJECT],
  ["quoted in a text", `See:\n${POINTER}`, undefined],
  ["with more after it", `${POINTER}token abc\n`, undefined],
  ["too long to be one", POINTER + "\n".repeat(1024), undefined],
])("a pointer %s", ([, text, object]) => expect(parsePointer(Buffer.from(text))).toEqual(object));

test("the credential follows a link only to its own server", () => {
  const access = {
    url: "https://git.example/a.git/info/lfs",
    headers: { authorization: "Basic c2VjcmV0" },
    scrub: (text) => text.replaceAll("c2VjcmV0", "[credential]"),
  };
  const echoed = { Authorization: "Basic c2VjcmV0", "X-Copy": "c2VjcmV0" };
  const sentTo = (href, header = undefined) => follow(access, { href, header }).headers;
  expect(sentTo("https://git.example/o")).toEqual(access.headers);
  expect(sentTo("https://git.example/o?signed=1")).toEqual({});
  for (const host of ["store.example", "git.example:8443", "git.example.store.example"])
    expect(sentTo(`https://${host}/o`, echoed)).toEqual({});
  expect(sentTo("https://store.example/o", { Authorization: "Own token" })).toEqual({
    authorization: "Own token",
  });
  for (const href of ["https://store.example/?t=c2VjcmV0", "http://git.example/o", "file:///o"])
    expect(() => sentTo(href)).toThrow(/credential|not https/);
});

test("an upstream that is a path keeps its files where git-lfs does, and is asked only about its own", async () => {
  const { remote, bare, work } = await project({ files: { "a.bin": POINTER } });
  expect(pointerIdOf(OBJECT)).toBe(await git(work, "rev-parse", "HEAD:a.bin"));
  const stray = { oid: sha256("stray"), size: 5 };
  const folder = join(bare, "lfs/objects", stray.oid.slice(0, 2), stray.oid.slice(2, 4));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, stray.oid), "stray");
  await remote.lfs.store.upload([OBJECT], async () => [Buffer.from("art")]);
  expect(await remote.lfs.published([OBJECT, stray])).toEqual([OBJECT]);
  expect(String(await buffer(await remote.lfs.store.download(stray)))).toBe("stray");
});

test.skipIf(lacks(SSHD))("over ssh, the host names the LFS server and gives its token", async () => {
  const [{ dir, url }, host] = await Promise.all([sshHost(), lfsHost()]);
  const link = {
    href: `${await host.via("")}/a.git/info/lfs`,
    header: { Authorization: "Bearer short-lived" },
  };
  writeFileSync(join(dir, "link"), JSON.stringify(link));
  const command = `echo $SSH_ORIGINAL_COMMAND >> ${dir}/asked; cat ${dir}/link`;
  writeFileSync(join(dir, "authorized"), `command="${command}" ${readFileSync(join(dir, "writer.pub"))}`);
  const { store } = open(url, {
    sshKeyFile: join(dir, "writer"),
    knownHostsFile: join(dir, "known_hosts"),
  }).lfs;
  await store.upload([OBJECT], async () => [Buffer.from("art")]);
  expect(String(await buffer(await store.download(OBJECT)))).toBe("art");
  expect(readFileSync(join(dir, "asked"), "utf8")).toBe(
    ["upload", "download"].map((act) => `git-lfs-authenticate ${new URL(url).pathname} ${act}\n`).join(""),
  );
  rmSync(join(dir, "link"));
  await expect(store.present([OBJECT])).rejects.toThrow("does not offer Git LFS over ssh");
});

test.for([
  ["../lib.git", "https://pat:pw@host/team/app.git", "https://host/team/lib.git"],
  ["../../other/lib", "git@host:team/app.git", "git@host:other/lib"],
  ["./lib", "ssh://git@host:2222/team/app/", "ssh://git@host:2222/team/app/lib"],
  ["../lib.git", "/srv/git/app.git", "/srv/git/lib.git"],
])("the submodule %s of %s is %s", ([written, url, resolved]) =>
  expect(resolveUrl(written, url)).toBe(resolved),
);

test.for([
  ["git@HOST:team/lib", true, "https://host/team/lib.git"],
  ["ssh://git@host:2222/team/lib.git", true, "https://host/team/lib.git"],
  ["https://host/team/lib/", true, "https://host/team/lib.git"],
  ["https://host/team/lib-two.git", false, "https://host/team/lib-two.git"],
  ["https://host:8443/team/lib.git", false, undefined],
  ["https://host.example/team/lib.git", false, undefined],
  ["/team/lib.git", false, undefined],
])("%s is the remote's repository: %s", ([url, isSame, reached]) => {
  expect(isSameRepository("https://host/team/lib.git", url)).toBe(isSame);
  expect(beside("https://host/team/app.git", url)).toBe(reached);
});

test("a submodule's name leads nowhere else", () => {
  for (const name of ["../x", "a/../../x", "/x", "a\\..\\x", "lib/hooks", "LIB/x", "."])
    expect(isSafeName(name, ["lib"]), name).toBe(false);
  expect(isSafeName("vendor/lib.js", ["lib"])).toBe(true);
});

test(".gitmodules is read as git reads it, from the branch that is named, and includes nothing", async () => {
  const files = {
    ".gitmodules":
      '\ufeff[include]\r\npath = /etc/gitconfig\r\n[Submodule "a.b c"]\r\n\tURL = "https://host/a" ; note\r\n[submodule "none"]\npath = x',
  };
  const { remote, work } = await project({ files });
  expect(await remote.submodules(undefined)).toEqual([
    { name: "a.b c", written: "https://host/a", url: "https://host/a" },
  ]);
  await commitFiles(work, { ".gitmodules": "[broken" });
  await tryGit(work, ["push", "origin", "HEAD:refs/heads/broken"]);
  expect([await remote.submodules("broken"), await remote.submodules("absent")]).toEqual([[], []]);
});
