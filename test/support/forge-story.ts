// One piece of work from its issue to its merge, at any forge whose API is GitHub's or a copy of it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Client } from "../../src/client/index.ts";
import { readIdentity } from "../../src/node/identity.ts";
import { git, tempFolder } from "./git.ts";
import { containerOf, grantTicketless } from "./ticketless.ts";
import { eventually, makeWorld } from "./world.ts";

/** Calls below a repository's API, as whoever has the token. */
export const restAs = (repository, token) => async (method, path, body) => {
  const headers = { authorization: `token ${token}`, "content-type": "application/json" };
  const response = await fetch(repository + path, { method, headers, body: JSON.stringify(body) });
  const answer = await response.text();
  if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${answer}`);
  return answer ? JSON.parse(answer) : null;
};

/** A broker for this repository, and an agent in a container that has only a run token. */
export async function forgeWorld(url, token) {
  const credential_file = join(tempFolder(), "token");
  writeFileSync(credential_file, token, { mode: 0o600 });
  return withAgent(
    await makeWorld({ settings: { remotes: { origin: { url, credential_file } } } }),
    "--review",
  );
}

export async function withAgent(world, ...flags) {
  await grantTicketless(world, "--pr", "--uses", "200", ...flags);
  const box = await containerOf(world);
  const identity = { ...readIdentity(world.identityOf("builder")), token: box.token };
  return { world, box, agent: new Client(identity, { url: world.broker.url }) };
}

/** As a person with no terminal does it. */
export async function approveAll(world, key, ...flags) {
  const { stdout: review, stderr } = await world.run("owner", ["approve", key]);
  const pin = /waybill approve (--\w+) (\w+)/.exec(stderr)?.slice(1);
  if (!pin) throw new Error(`nothing to approve: ${review}${stderr}`);
  return { review, ...(await world.run("owner", ["approve", key, ...pin, ...flags])) };
}

/**
 * `main` must demand the status `ci` and one review. `reviewer` is a second account, which may also commit there.
 * `approved` is the forge's word for a review that approves.
 */
export async function fromIssueToMerge({
  url,
  token,
  reviewer,
  approved,
  commitOnMain,
  name = "greet",
  patience = 60_000,
}) {
  const { world, box, agent } = await forgeWorld(url, token);
  const [branch, file] = [`agent/${name}`, `src/${name}.js`];
  const waitsFor = (cause) =>
    eventually(async () => (await world.show(branch)).waiting_for === cause, patience);
  const setCheck = (commit, state) =>
    reviewer("POST", `/statuses/${commit}`, { state, context: "ci", description: `It is a ${state}` });
  async function hears(words) {
    await eventually(async () => (await world.show(branch)).notice?.text?.includes(words), patience);
    return box.waybill(["wait", branch]);
  }

  // The agent reads an issue, pushes, and asks for a pull request. One review covers both, and routine fix-ups.
  const { number: issue } = await reviewer("POST", "/issues", { title: "Greet people", body: "Say hello" });
  expect((await agent.call("issue", { number: issue })).issue).toMatchObject({
    title: "Greet people",
    body: "Say hello",
  });
  const first = await box.push(branch, { [file]: "helo\n" });
  expect(first.stderr).toContain("staged");
  const asked = await agent.call("openPullRequest", { branch, title: "Greet", body: `Closes #${issue}` });
  expect(asked.result).toBe("kept");
  const opened = await approveAll(world, branch, "--and-routine");
  expect(opened.review).toMatch(/Push \w{40}[\s\S]*Open a pull request[\s\S]*\| Greet/);
  const { operation_id: key, pull_request: link, state } = await world.show(branch);
  const { number } = link;
  expect([opened.code, state]).toEqual([0, "waiting"]);
  expect(opened.stdout).toContain(link.url);
  expect((await world.run("owner", ["show", key])).stdout).toContain(`Pull request ${number}: ${link.url}`);
  await world.must(
    "owner",
    "send",
    "builder",
    "Wave too",
    "--key",
    "wave",
    "--push",
    `origin:${branch}-wave`,
    "--after",
    key,
  );

  // A check fails, and it mends that with nobody's help.
  await setCheck(first.commit, "failure");
  expect((await hears("It is a failure")).stdout).toMatch(/other people's text[\s\S]*\| The check "ci"/);
  await waitsFor(`merge:${number}:failed`);
  const mended = await box.push(branch, { [file]: "hello\n" });
  expect(mended.code, mended.stderr).toBe(0);

  // A reviewer comments, and it rebases. That needs a person.
  await commitOnMain(`${name}.md`);
  await reviewer("POST", `/issues/${number}/comments`, { body: "Please rebase on main" });
  const heard = await hears("Please rebase on main");
  expect(heard.stdout).not.toContain("The check");
  await box.git("fetch", "origin");
  await box.git("rebase", "origin/main");
  expect((await box.git("push", "--force", "origin", branch)).stderr).toContain("staged");
  expect((await approveAll(world, key)).code).toBe(0);
  const head = await git(box.dir, "rev-parse", "HEAD");
  await eventually(async () => (await reviewer("GET", `/pulls/${number}`)).head.sha === head, patience);
  await setCheck(head, "success");
  await reviewer("POST", `/pulls/${number}/reviews`, { event: approved, commit_id: head });

  // Until the merge, the work is not done, and no worker is offered what depends on it.
  expect((await world.ask("builder", "claim", "--next")).json.reasons[0].code).toBe("nothing_to_claim");
  expect(await world.show("wave")).toMatchObject({ state: "waiting", waiting_for: `dependency:${key}` });
  expect((await agent.call("mergePullRequest", { branch, method: "squash" })).result).toBe("kept");
  const merged = await approveAll(world, key);
  expect(merged.review).toMatch(/\+hello[\s\S]*Merge pull request \d+ of \S+ by squash/);
  await eventually(async () => (await world.stateOf(key)) === "verified", patience);
  expect((await reviewer("GET", `/pulls/${number}`)).merged).toBe(true);
  expect((await world.ask("owner", "wait", key)).code).toBe(0);
  const { story, pull_request_standing } = await world.client("owner").call("show", { key, story: true });
  expect(pull_request_standing).toBe("It was merged.");
  expect(story.steps.map(({ text, words = "" }) => `${text} ${words}`).join("\n")).toMatch(
    /Pull request \d+ was opened\. It was approved by owner.*has checks that failed.*The check "ci".*Please rebase on main.*merge of the pull request landed/s,
  );

  const { checkout } = await world.must("builder", "claim", "--next", "--clone", "wave");
  expect(await git(checkout.dir, "show", `HEAD:${file}`)).toBe("hello");

  const receipts = await world.receipts();
  const approvals = receipts.filter(({ decision }) => decision === "approval_accepted");
  // The first of the three signs for a push and its pull request.
  expect(approvals.map(({ approval }) => approval.action.replace(/-\d+$/, ""))).toEqual([
    "push",
    "pull-request",
    "push",
    "merge",
  ]);
  expect(receipts.find(({ decision, link }) => decision === "executed" && link).link).toEqual(link);
  expect(JSON.stringify(receipts)).not.toMatch(/Please rebase|It is a failure|Closes #/);
}
