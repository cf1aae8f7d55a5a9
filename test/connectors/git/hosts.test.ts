// The habits of particular hosts, played by a stand-in in front of real git.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { afterAppDenial, appCredential } from "../../../src/connectors/forge/app-token.ts";
import { DEFAULT_GIT_LIMITS } from "../../../src/connectors/git/limits.ts";
import { FLUSH, pktLine, pktSection } from "../../../src/connectors/git/pkt-line.ts";
import { pushAccess } from "../../../src/connectors/git/upstream/push-access.ts";
import { commitFiles, git } from "../../support/git.ts";
import { BRANCH, httpProject, listen, open, propose, refusalOf, TOKEN, tipIn } from "./harness.ts";

const WORKFLOW = ".github/workflows/ci.yml";
const NO_WORKFLOWS = `refusing to allow a Personal Access Token to create or update workflow \`${WORKFLOW}\` without \`workflow\` scope`;

const isPush = ({ url }) => url.endsWith("/git-receive-pack");
const loginOf = ({ headers }) => Buffer.from(headers.authorization.slice(6), "base64").toString();
const accessTo = (url, options) => pushAccess({ url, limits: DEFAULT_GIT_LIMITS, ...options });

async function proposed(setting, files = { "a.txt": "a" }) {
  await commitFiles(setting.work, files);
  return propose(setting);
}

function rejectPush({ host }, why, meanwhile = async () => {}) {
  const report = pktSection(["unpack ok", `ng refs/heads/${BRANCH} ${why}`]);
  host.intercept = (request, response, pass) => {
    if (!isPush(request)) return pass();
    request.resume().on("end", async () => {
      host.intercept = undefined;
      await meanwhile();
      response.writeHead(200, { "content-type": "application/x-git-receive-pack-result" });
      response.end(Buffer.concat([pktLine(`\x01${report}`), FLUSH]));
    });
  };
}

describe("a push that the host rejects for trouble of its own", () => {
  test("may be tried again only once the ref is seen not to have moved", async () => {
    const setting = await httpProject();
    const proposal = await proposed(setting);
    rejectPush(setting, "Internal Server Error");
    expect((await proposal.send()).reason).toMatchObject({ code: "push_failed", state: "retryable" });

    rejectPush(setting, "pre-receive hook declined) (failure");
    expect((await proposal.send()).reason.code).toBe("push_rejected");

    rejectPush(setting, "Internal Server Error", async () => {
      setting.host.intercept = (_, response) => response.writeHead(500).end();
    });
    expect((await proposal.send()).outcome).toBe("unknown");

    rejectPush(setting, "Internal Server Error", () => git(setting.work, "push", "origin", BRANCH));
    expect((await proposal.send()).outcome).toBe("unknown");
  });

  test.each([429, 403])("carries the pause of a %i, and so does a read", async (status) => {
    const setting = await httpProject();
    const proposal = await proposed(setting);
    setting.host.intercept = (_, response) => response.writeHead(status, { "retry-after": "90" }).end();
    const sent = await proposal.send();
    expect(sent.reason.code).toBe("push_failed");
    expect(sent.retryAfterMs).toBeGreaterThan(80_000);
    expect((await setting.remote.probe().catch((error) => error)).retryAfterMs).toBeGreaterThan(80_000);
  });
});

test("a denial over a workflow goes to the agent if the base changed it, and else to the operator", async () => {
  const setting = await httpProject();
  const { work } = setting;
  await git(work, "switch", "main");
  const base = await commitFiles(work, { [WORKFLOW]: "on: push\n" });
  await git(work, "push", "origin", "main");
  await git(work, "switch", BRANCH);
  const behind = await proposed(setting);
  rejectPush(setting, NO_WORKFLOWS);
  expect((await behind.send()).reason).toMatchObject({
    code: "behind_base",
    message: expect.stringContaining(`git merge ${base}`),
  });
  const editing = await proposed(setting, { [WORKFLOW]: "on: fork\n" });
  rejectPush(setting, NO_WORKFLOWS);
  expect((await editing.send()).reason).toMatchObject({
    code: "broker_credentials_missing",
    message: expect.stringContaining("Workflows: Read and write"),
  });
});

test.each([
  ["ATCTT-made-up", "x-token-auth"],
  ["ATATT-made-up", "x-bitbucket-api-token-auth"],
])("Bitbucket's token %s goes with the user %s", async (token, user) => {
  const { url, host } = await httpProject();
  host.intercept = (request, _, pass) => {
    if (loginOf(request) === `${user}:${token}`) request.headers.authorization = `Bearer ${TOKEN}`;
    pass();
  };
  expect(await accessTo(url, { credential: async () => token })).toEqual({ answer: "allowed" });
});

test("GitLab's redirect of an address without .git is followed by a check and a push", async () => {
  const setting = await httpProject();
  setting.host.intercept = ({ url, method }, response, pass) => {
    if (url.startsWith("/project.git/")) return pass();
    const location = url.replace("/project/", "/project.git/");
    response.writeHead(method === "GET" ? 301 : 422, { location }).end();
  };
  const [url, credential] = [setting.url.replace(/\.git$/, ""), async () => TOKEN];
  expect(await accessTo(url, { credential })).toEqual({ answer: "allowed" });
  const proposal = await proposed({ ...setting, remote: open(url, { credential }) });
  await proposal.send();
  expect(await tipIn(setting.bare)).toBe(proposal.commit);
});

describe("a GitHub App's token", () => {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

  /** `statusFor` gives the answer to a token, by its number and age, or nothing to let it in. */
  async function appProject(statusFor) {
    const setting = await httpProject();
    const madeAt = [];
    const api = await listen(
      createServer((_, response) => {
        const token = { token: `app-${madeAt.push(Date.now())}`, expires_at: "2999-01-01T00:00:00Z" };
        response.writeHead(201).end(JSON.stringify(token));
      }),
    );
    setting.host.intercept = (request, response, pass) => {
      const number = Number(loginOf(request).split("-").at(-1));
      const status = statusFor({ number, age: Date.now() - madeAt[number - 1], request });
      if (status) return response.writeHead(status).end("Repository not found.");
      request.headers.authorization = `Bearer ${TOKEN}`;
      pass();
    };
    const app = {
      appId: 1,
      installationId: 2,
      api,
      privateKey: key.export({ type: "pkcs1", format: "pem" }),
    };
    const login = {
      credential: () => appCredential(app, { url: setting.url }),
      afterDenial: (status, startedAt) => afterAppDenial(app, { url: setting.url }, status, startedAt),
    };
    return { ...setting, madeAt, login, remote: open(setting.url, login) };
  }

  test("is waited for while it is new", async () => {
    const { remote, madeAt, url, login } = await appProject(({ age }) => age < 700 && 404);
    expect(await Promise.all([remote.probe(), accessTo(url, login)])).toEqual([
      { defaultBranch: "main" },
      { answer: "allowed" },
    ]);
    expect(madeAt).toHaveLength(1);
  });

  test("is renewed by a 403, so that a permission which was added takes effect", async () => {
    const setting = await appProject(({ number, request }) => number === 1 && isPush(request) && 403);
    const proposal = await proposed(setting);
    expect((await proposal.send()).reason.state).toBe("retryable");
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
  });

  test("is renewed only once for a read that is always denied", async () => {
    const { remote, login, madeAt } = await appProject(() => 403);
    await login.credential();
    await new Promise((resolve) => setTimeout(resolve, 5));
    expect((await refusalOf(remote.probe())).code).toBe("broker_credentials_missing");
    expect(madeAt).toHaveLength(2);
  });
});
