import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { expect } from "vitest";
import { listen } from "./faults.ts";
import { tempFolder, tryGit } from "./git.ts";
import { SYSTEM_GIT_PATH } from "./git-tools.ts";

export const sha256 = (content) => createHash("sha256").update(content).digest("hex");

export const pointerTo = (content) =>
  `version https://git-lfs.github.com/spec/v1\noid sha256:${sha256(content)}\nsize ${Buffer.byteLength(content)}\n`;

export const TRACKED = { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" };

export const LFS_FILTER = `[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
`;

/** Git as somebody has it who has run `git lfs install`. */
export function gitWithLfs(PATH = SYSTEM_GIT_PATH, settings = "") {
  const env = { PATH, GIT_CONFIG_GLOBAL: join(tempFolder(), "config") };
  writeFileSync(env.GIT_CONFIG_GLOBAL, LFS_FILTER + settings);
  const run = (dir, ...args) => tryGit(dir, args, { env });
  async function must(dir, ...args) {
    const { code, stdout, stderr } = await run(dir, ...args);
    expect(code, `git ${args.join(" ")}: ${stdout}${stderr}`).toBe(0);
    return stdout.trim();
  }
  async function commit(dir, files) {
    for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
    await must(dir, "add", "--all");
    await must(dir, "commit", "--quiet", "--message", "Change files");
    return must(dir, "rev-parse", "HEAD");
  }
  return { env, run, must, commit };
}

/**
 * Stands in for a host such as GitHub, whose LFS server keeps content at another origin. Like Gitea, it copies the
 * caller's credential into its links. All else goes on to the git host that is given to `via`.
 */
export async function lfsHost() {
  const host = {
    objects: new Map(),
    /** Every request, with its headers and any JSON. */
    heard: { api: [], storage: [] },
    /** Called before content is stored. It is thrown away if this gives false. */
    onUpload: async () => true,
    isOffered: true,
    via,
  };
  const storage = await listen(async (asked, answer) => {
    host.heard.storage.push(JSON.stringify([asked.method, asked.url, asked.headers]));
    const oid = asked.url.slice(1);
    if (asked.method === "GET") return answer.end(host.objects.get(oid));
    const content = await buffer(asked);
    if (await host.onUpload()) host.objects.set(oid, content);
    return answer.end();
  });
  function via(url) {
    return listen(async (asked, answer) => {
      const { method, headers } = asked;
      if (!asked.url.includes("/info/lfs/"))
        return asked.pipe(
          request(url + asked.url, { method, headers }, (real) =>
            real.pipe(answer.writeHead(real.statusCode, real.headers)),
          ),
        );
      const batch = await json(asked);
      host.heard.api.push(JSON.stringify(batch));
      if (!host.isOffered) return answer.writeHead(404).end();
      const { operation } = batch;
      const objects = batch.objects.map(({ oid, size }) => {
        const link = {
          href: `${storage}/${oid}`,
          header: { Authorization: headers.authorization, "X-Signed": "yes" },
        };
        if (host.objects.has(oid) === (operation === "download"))
          return { oid, size, actions: { [operation]: link } };
        return operation === "upload"
          ? { oid, size }
          : { oid, size, error: { code: 404, message: "not here" } };
      });
      return answer
        .setHeader("content-type", "application/vnd.git-lfs+json")
        .end(JSON.stringify({ objects }));
    });
  }
  return host;
}
