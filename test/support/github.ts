// A stand-in for the part of GitHub's API that Waybill uses, for any one repository.
import { hash } from "node:crypto";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { listen } from "./faults.ts";
import { git } from "./git.ts";
import { described } from "./github-description.ts";

const LOG = `${"passing\n".repeat(5000)}\u001b[31mexpected 1, got 2\n`;
const MISSING = [404, { message: "Not Found" }];
const REPO = { id: 1 };

/**
 * With `bare`, branches are that repository's, and a merge squashes there. `next` is the answer to the next write, and
 * `answers` has others by route. With `isValidated`, the test fails if anything else is not as GitHub describes it.
 */
export async function startGitHub(token, { bare = undefined, isValidated = false, now = Date.now } = {}) {
  const time = () => new Date(now()).toISOString().replace(/\.\d+/, "");
  let ids = 0;
  const said = (number, login, body, more = {}) => {
    Object.assign(find(number) ?? {}, { updated_at: time() });
    return { number, id: ++ids, user: { login }, body, html_url: `${hub.url}/said/${ids}`, ...more };
  };
  const hub = {
    ...{ url: "", calls: [], logRequests: [], next: undefined, answers: {}, writers: ["owner", "reviewer"] },
    ...{ pulls: [], issues: [], comments: [], reviews: [], lines: [], runs: [], statuses: [], protected: [] },
    add(list, members) {
      const number = hub.pulls.length + hub.issues.length + 1;
      list.push({ number, state: "open", created_at: time(), updated_at: time(), ...members });
      return list.at(-1);
    },
    change: (number, members) => Object.assign(find(number), members, { updated_at: time() }),
    comment: (number, login, body) => hub.comments.push(said(number, login, body, { created_at: time() })),
    review(number, login, state, body, lines = []) {
      const review = said(number, login, body, {
        state,
        submitted_at: state === "PENDING" ? undefined : time(),
      });
      hub.reviews.push(review);
      for (const line of lines)
        hub.lines.push(
          said(number, login, "", { ...line, created_at: time(), pull_request_review_id: review.id }),
        );
    },
  };
  const find = (number, list = [...hub.pulls, ...hub.issues]) =>
    list.find((each) => each.number === Number(number));
  const about = (list, number) =>
    list.filter((each) => each.number === Number(number)).map(({ number: _, ...rest }) => rest);
  const tipOf = async (branch) =>
    bare && git(bare, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`);

  const asIssue = ({ number, title = "", body, state, created_at = time(), updated_at = created_at }) => ({
    ...{
      number,
      title,
      body,
      state,
      created_at,
      updated_at,
      closed_at: state === "open" ? null : updated_at,
    },
    ...{ html_url: `${hub.url}/pull/${number}`, user: { login: "owner" }, labels: [], assignees: [] },
  });
  async function asPull(pull, isWhole = false) {
    if (pull.state === "open") pull.commit = (await tipOf(pull.branch)) || pull.commit;
    const {
      branch,
      base,
      commit = "a".repeat(40),
      draft = false,
      merged_at = null,
      auto_merge = null,
    } = pull;
    return {
      ...asIssue(pull),
      user: { login: pull.author ?? "owner" },
      node_id: `PR_${pull.number}`,
      ...{ draft, merged_at, auto_merge, merge_commit_sha: pull.merge_commit_sha ?? null },
      head: { ref: branch, sha: commit, repo: pull.isFork ? { id: 2 } : REPO },
      base: { ref: base, sha: (isWhole && (await tipOf(base))) || "b".repeat(40), repo: REPO },
      ...(isWhole && { mergeable: pull.mergeable ?? true }),
    };
  }

  async function merge(pull, { sha, commit_title, commit_message }) {
    if (pull.state !== "open") return [405, { message: "Pull Request is not mergeable" }];
    if (sha !== (await asPull(pull)).head.sha) return [409, { message: "Head branch was modified." }];
    const tree = await git(bare, "merge-tree", "--write-tree", pull.base, sha);
    const made = await git(
      bare,
      "commit-tree",
      tree,
      "-p",
      pull.base,
      "-m",
      `${commit_title}\n\n${commit_message}`,
    );
    await git(bare, "update-ref", `refs/heads/${pull.base}`, made);
    hub.change(pull.number, { state: "closed", merged_at: time(), merge_commit_sha: made });
    return [200, { sha: made, merged: true, message: "Pull Request successfully merged" }];
  }

  const ofPull = (answer) => (request, number) => {
    const pull = find(number, hub.pulls);
    return pull ? answer(pull, request) : MISSING;
  };
  const isIn = (query) => (each) => ["all", each.state].includes(query.get("state") ?? "open");
  const routes = {
    async "GET /pulls"({ query, owner }) {
      const asked = hub.pulls
        .filter(isIn(query))
        .filter(({ branch }) => [null, `${owner}:${branch}`].includes(query.get("head")))
        .toReversed();
      if (query.get("sort") === "updated")
        asked.sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at));
      const [size, page] = [Number(query.get("per_page") ?? 30), Number(query.get("page") ?? 1)];
      const link = asked.length > size * page ? { link: `<${hub.url}>; rel="next"` } : {};
      return [
        200,
        await Promise.all(asked.slice(size * (page - 1), size * page).map((pull) => asPull(pull))),
        link,
      ];
    },
    async "POST /pulls"({ body: { head, ...rest }, owner }) {
      const isOpen = ({ branch, base, state }) => branch === head && base === rest.base && state === "open";
      if (!hub.pulls.some(isOpen))
        return [201, await asPull(hub.add(hub.pulls, { ...rest, branch: head }), true)];
      const message = `A pull request already exists for ${owner}:${head}.`;
      return [
        422,
        { message: "Validation Failed", errors: [{ resource: "PullRequest", code: "custom", message }] },
      ];
    },
    "GET /pulls/{pull_number}": ofPull(async (pull, { accept }) => [
      200,
      accept.endsWith("diff")
        ? await git(bare, "diff", `${pull.base}...${pull.branch}`)
        : await asPull(pull, true),
    ]),
    "PATCH /pulls/{pull_number}": ofPull(async ({ number }, { body }) => [
      200,
      await asPull(hub.change(number, body), true),
    ]),
    "PUT /pulls/{pull_number}/merge": ofPull((pull, { body }) => merge(pull, body)),
    "GET /pulls/{pull_number}/reviews": (_, number) => [200, about(hub.reviews, number)],
    "GET /pulls/{pull_number}/comments": (_, number) => [200, about(hub.lines, number)],
    "GET /issues": ({ query }) => [
      200,
      [
        ...hub.issues.filter(isIn(query)).map(asIssue),
        ...hub.pulls.map((pull) => ({ ...asIssue(pull), pull_request: {} })),
      ],
    ],
    "GET /issues/{issue_number}": (_, number) =>
      find(number) ? [200, { ...asIssue(find(number)), pull_request: find(number).branch && {} }] : MISSING,
    "GET /issues/{issue_number}/comments": (_, number) => [200, about(hub.comments, number)],
    "POST /issues/{issue_number}/comments"({ body }, number) {
      hub.comment(Number(number), "owner", body.body);
      return [201, about(hub.comments, number).at(-1)];
    },
    "GET /collaborators/{username}/permission": (_, login) => [
      200,
      { permission: hub.writers.includes(login) ? "write" : "read" },
    ],
    "GET /branches/{branch}": (_, name) => [200, { name, protected: hub.protected.includes(name) }],
    "GET /commits/{ref}/status": (_, ref) => [
      200,
      { statuses: hub.statuses.flatMap(({ commit, ...status }) => (commit === ref ? [status] : [])) },
    ],
    "GET /commits/{ref}/check-runs"(_, ref) {
      const app = { slug: "github-actions" };
      const check_runs = hub.runs.flatMap(({ commit, name, conclusion }, index) => {
        const [id, status] = [index + 1, conclusion ? "completed" : "queued"];
        const details_url = `${hub.url}/actions/runs/${100 + id}/job/${id}`;
        return commit === ref ? [{ id, name, status, conclusion, app, details_url }] : [];
      });
      return [200, { check_runs }];
    },
    "GET /actions/runs": ({ query }) => [
      200,
      {
        workflow_runs: hub.runs.flatMap(({ commit }, index) =>
          commit === query.get("head_sha") ? [{ id: 101 + index }] : [],
        ),
      },
    ],
    "GET /actions/runs/{run_id}/jobs"(_, run) {
      const { name, conclusion } = hub.runs[run - 101];
      return [
        200,
        { jobs: [{ id: run - 100, name, conclusion, status: conclusion ? "completed" : "queued" }] },
      ];
    },
    "GET /actions/runs/{run_id}": (_, run) => [200, { head_sha: hub.runs[run - 101].commit }],
    "GET /actions/jobs/{job_id}/logs": () => [302, "", { location: logs }],
  };

  const logs = await listen((request, response) => {
    hub.logRequests.push(request.headers);
    response.writeHead(200, { "content-type": "text/plain" }).end(LOG);
  });
  const faults = new Set();
  onTestFinished(() => expect([...faults]).toEqual([]));

  async function answer(request, call) {
    const { method, headers } = request;
    const { pathname, searchParams: query } = new URL(request.url, hub.url);
    const [, owner = "", repo, path = pathname] = /^\/repos\/([^/]+)\/([^/]+)(.*)$/.exec(pathname) ?? [];
    const body = JSON.parse((await text(request)) || "{}");
    hub.calls.push(Object.assign(call, { method, repo, path, query, at: now() }));
    if (headers.authorization !== `token ${token}`) return [401, { message: "Bad credentials" }];
    if (pathname === "/meta") return [200, { verifiable_password_authentication: true }];
    if (pathname === "/graphql" && !hub.next) {
      hub.change(body.variables.id.slice("PR_".length), { draft: body.query.includes("ToDraft") });
      return [200, { data: {} }];
    }
    const matchOf = (name) => new RegExp(`^${name.replace(/\{\w+\}/, "([^/]+)")}$`).exec(`${method} ${path}`);
    const name = Object.keys(routes).find(matchOf);
    const given = (method !== "GET" && hub.next) || hub.answers[name ?? `${method} ${path}`];
    if (method !== "GET") hub.next = undefined;
    if (given || !name) return given || MISSING;
    const asked = {
      method,
      route: name.split(" ")[1],
      query,
      body,
      accept: headers.accept,
      owner: decodeURIComponent(owner),
    };
    const [status, plain, extra] = await routes[name](asked, decodeURIComponent(matchOf(name)[1]));
    const checked = isValidated ? described(asked, status, plain) : { answer: plain, faults: [] };
    for (const fault of checked.faults) faults.add(fault);
    return [status, checked.answer, extra];
  }

  hub.url = await listen(async (request, response) => {
    const call = {};
    const [status, value = {}, headers = {}] = await answer(request, call).catch((error) => [
      500,
      { message: error.message },
    ]);
    const body = typeof value === "string" ? value : JSON.stringify(value);
    const etag = `"${hash("sha256", body)}"`;
    call.status = status === 200 && request.headers["if-none-match"] === etag ? 304 : status;
    response
      .writeHead(call.status, { "content-type": "application/json", etag, ...headers })
      .end(call.status === 304 ? "" : body);
  });
  return hub;
}
