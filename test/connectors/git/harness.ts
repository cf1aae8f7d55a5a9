import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { onTestFinished } from "vitest";
import { gitBackend } from "../../../src/cli/demo/upstream.ts";
import { EffectRefusal } from "../../../src/connectors/connector.ts";
import { DEFAULT_GIT_LIMITS } from "../../../src/connectors/git/limits.ts";
import { openGitRemote } from "../../../src/connectors/git/remote.ts";
import { readPushRequest } from "../../../src/connectors/git/serve/receive-pack.ts";
import { git, makeRepository, tempFolder, tryGit } from "../../support/git.ts";

export const TOKEN = "planted-token-4f9c2e7a";
export const BRANCH = "agent/work";
export const soon = () => Date.now() + 60_000;

export function open(url, { limits, ...options } = {}) {
  const cacheDir = options.cacheDir ?? tempFolder();
  const remote = openGitRemote({ url, ...options, cacheDir, limits: { ...DEFAULT_GIT_LIMITS, ...limits } });
  onTestFinished(() => remote.close());
  return Object.assign(remote, { cacheDir });
}

export async function listen(server, scheme = "http") {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `${scheme}://127.0.0.1:${server.address().port}`;
}

/** An upstream reached by path, with a working copy on a new branch. */
export async function project(repositoryOptions = {}, remoteOptions = {}) {
  const repository = await makeRepository(repositoryOptions);
  await git(repository.work, "checkout", "--quiet", "-b", BRANCH);
  return { ...repository, remote: open(repository.bare, remoteOptions) };
}

/** The same over HTTP. `host.intercept`, once set, stands in front of the real server. */
export async function httpProject(remoteOptions = {}, repositoryOptions = {}) {
  const repository = await project(repositoryOptions);
  const backend = gitBackend({ root: repository.root, token: TOKEN });
  const host = { requests: [], intercept: undefined };
  const server = createServer((request, response) => {
    host.requests.push(`${request.method} ${request.url}`);
    const pass = () => backend(request, response);
    return host.intercept ? host.intercept(request, response, pass) : pass();
  });
  const url = `${await listen(server)}/project.git`;
  const remote = open(url, { credential: async () => TOKEN, ...remoteOptions });
  return { ...repository, remote, url, host, server, backend };
}

/** What git would send: a thin pack of HEAD, less what the working copy knows the upstream to have. */
export async function packOf(work, ...extra) {
  const known = await git(work, "for-each-ref", "--format=^%(objectname)", "refs/remotes");
  const input = ["HEAD", ...extra, ...known.split("\n").filter(Boolean), ""].join("\n");
  return (await tryGit(work, ["pack-objects", "--revs", "--thin", "--stdout", "--quiet"], { input })).bytes;
}

export async function propose({ remote, work }, overrides = {}, pack = undefined) {
  const target = { branch: BRANCH, commit: await git(work, "rev-parse", "HEAD"), ...overrides };
  const quarantine = await remote.receive(Readable.from([pack ?? (await packOf(work))]));
  const inspection = await quarantine.inspect(target);
  return {
    ...inspection,
    commit: target.commit,
    quarantine,
    send: (deadline = soon()) => quarantine.send(target, inspection, deadline),
    review: () => quarantine.review(target, inspection),
  };
}

export async function refusalOf(promise) {
  const outcome = await promise.catch((error) => error);
  if (!(outcome instanceof EffectRefusal)) throw new Error("expected a refusal", { cause: outcome });
  return outcome.reason;
}

export const tipIn = (bare, branch = BRANCH) =>
  git(bare, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`);

/** The least of a broker: it serves a remote to real git, and lands each push that `judge` has nothing against. */
export async function serve(remote, judge = (_inspection, _push) => undefined) {
  async function answerPush(body, response) {
    const push = await readPushRequest(body);
    if (!push) return response.end();
    const refusal = await land(push).catch((error) => `${error.reason.code}: ${error.message}`);
    await push.drain();
    response.write(push.keepAlive());
    if (refusal) response.write(push.note(`Refused.\n${refusal}`));
    response.end(push.report(push.commands.map(({ ref }) => ({ ref, refusal }))));
  }

  async function land(push) {
    if (push.commands.length > 1) return "one branch a push";
    const target = { branch: push.commands[0].ref.slice("refs/heads/".length), commit: push.commands[0].new };
    const quarantine = await remote.receive(push.pack);
    try {
      const inspection = await quarantine.inspect(target);
      return judge(inspection, push) ?? (await quarantine.send(target, inspection, soon())).reason?.code;
    } finally {
      await quarantine.discard();
    }
  }

  const server = createServer(async (request, response) => {
    const service = /git-\w+-pack/.exec(request.url)[0];
    const protocol = request.headers["git-protocol"];
    const isGreeting = request.method === "GET";
    const body = request.headers["content-encoding"] ? request.pipe(createGunzip()) : request;
    response.setHeader("content-type", `application/x-${service}-${isGreeting ? "advertisement" : "result"}`);
    if (service === "git-receive-pack") {
      return isGreeting ? response.end(await remote.advertisePush([BRANCH], [])) : answerPush(body, response);
    }
    const answer = await (isGreeting ? remote.advertiseFetch(protocol) : remote.serveFetch(body, protocol));
    await pipeline(answer, response).catch(() => {});
  });
  return `${await listen(server)}/broker.git`;
}

export async function clone(url, ...flags) {
  const work = tempFolder();
  await git(work, "clone", "--quiet", ...flags, url, ".");
  return work;
}
