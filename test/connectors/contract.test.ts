import { describe, onTestFinished, test } from "vitest";
import { startUpstream } from "../../src/cli/demo/upstream.ts";
import { pullRequestConnector } from "../../src/connectors/forge/pull-request.ts";
import { gitConnector } from "../../src/connectors/git/connector.ts";
import { DEFAULT_GIT_LIMITS } from "../../src/connectors/git/limits.ts";
import { openGitRemote } from "../../src/connectors/git/remote.ts";
import { httpConnector } from "../../src/connectors/http/connector.ts";
import { connectorContract, paramsPayload } from "../../src/connectors/index.ts";
import { faultyLink } from "../support/faults.ts";
import { commitFiles, git, makeRepository, tempFolder, tryGit } from "../support/git.ts";
import { startGitHub } from "../support/github.ts";
import { refundEndpoint, SHOP_TOKEN, startShop } from "../support/targets.ts";

const credential = SHOP_TOKEN;

function behind(link, subject) {
  const loseNextAnswer = () => Object.assign(link, { onPush: ({ forward, cut }) => forward().then(cut) });
  return { ...subject, credential, loseNextAnswer, cutOff: () => Object.assign(link, { isDown: true }) };
}

const SUBJECTS = {
  async git_push(link) {
    const { root, bare, work } = await makeRepository();
    const upstream = await startUpstream({ root, token: credential });
    const url = `${await link.via(upstream.url)}/project.git`;
    const remote = openGitRemote({
      url,
      credential: async () => credential,
      cacheDir: tempFolder(),
      limits: DEFAULT_GIT_LIMITS,
    });
    onTestFinished(() => remote.close().then(upstream.close));
    const commit = await commitFiles(work, { "src/a.js": "1" });
    const { bytes } = await tryGit(work, ["pack-objects", "--revs", "--stdout"], { input: "HEAD\n^HEAD~\n" });
    return {
      connector: gitConnector(() => ({ git: remote })),
      planned: { remote: "origin", branch: "agent/x", base: "main" },
      pins: { commit },
      async *payload() {
        yield bytes;
      },
      effects: async () => Number((await git(bare, "branch", "--list", "agent/x")) !== ""),
    };
  },

  async http_request(link) {
    const shop = await startShop();
    const endpoint = refundEndpoint(await link.via(shop.url));
    return {
      connector: httpConnector({ find: () => endpoint, secret: () => credential }),
      planned: { endpoint: "refund" },
      payload: () => paramsPayload({ charge: "c", amount: 1 }),
      effects: async () => shop.refunds.length,
    };
  },

  async github_pull_request(link) {
    const hub = await startGitHub(credential);
    const githubApi = await link.via(hub.url);
    const { bare } = await makeRepository();
    const upstream = openGitRemote({ url: bare, cacheDir: tempFolder(), limits: DEFAULT_GIT_LIMITS });
    onTestFinished(() => upstream.close());
    const remote = { url: "https://git.example.com/team/project.git" };
    const forge = () => ({ remote, githubApi, token: async () => credential });
    return {
      connector: pullRequestConnector({ git: () => ({ git: upstream }), forge }),
      planned: { remote: "origin", branch: "agent/x", base: "main", title: "Do it" },
      payload: () => paramsPayload({}),
      effects: async () => hub.pulls.length,
    };
  },
};

describe.each(Object.entries(SUBJECTS))("%s", (_, make) => {
  const setUp = async () => {
    const link = faultyLink();
    return behind(link, await make(link));
  };
  for (const { name, run } of connectorContract(setUp)) test(name, run);
});
