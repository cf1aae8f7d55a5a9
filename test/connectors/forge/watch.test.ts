import { expect, test } from "vitest";
import { watchPullRequests } from "../../../src/connectors/forge/watch.ts";
import { HOUR, MINUTE, SECOND } from "../../../src/protocol/time.ts";
import { startGitHub } from "../../support/github.ts";

const TOKEN = "made-up-token";

/** Follows so many new pull requests by a clock of its own. */
async function watching(count) {
  let now = Date.parse("2030-01-01T00:00:00Z");
  const hub = await startGitHub(TOKEN, { now: () => now });
  const forge = () => ({
    remote: { url: "https://git.example.com/team/project" },
    githubApi: hub.url,
    token: async () => TOKEN,
  });
  const following = watchPullRequests({ forge, git: () => ({ git: {} }) }, () => now);
  const all = new Map(
    Array.from({ length: count }, (_, index) => {
      const { number } = hub.add(hub.pulls, {
        branch: `agent/${index}`,
        base: "main",
        commit: String(index).padStart(40, "0"),
      });
      return [
        number,
        { key: `w-${number}`, pins: { remote: "origin" }, link: { number }, heard: [], lastLanding: 1 },
      ];
    }),
  );
  const [heard, faults] = [[], []];
  async function report(watched, { end, news = [], stamp }) {
    const { number } = watched.link;
    if (end) all.delete(number);
    heard.push(...[...(end ? [end] : []), ...news.map(({ text }) => text)].map((text) => ({ number, text })));
    Object.assign(watched, {
      stamp: stamp ?? watched.stamp,
      heard: [...watched.heard, ...news.map(({ id }) => id)],
    });
  }
  const round = {
    signal: new AbortController().signal,
    report,
    complain: (error) => faults.push(error.message),
  };
  async function pass(ms) {
    for (const end = now + ms; now < end; now += 5 * SECOND) await following.round([...all.values()], round);
    return heard.splice(0);
  }
  return { hub, all, pass, faults };
}

test("500 open pull requests take under a fifth of the hourly limit, and news still comes within a minute", async () => {
  const { hub, all, pass, faults } = await watching(500);
  await pass(20 * MINUTE);
  hub.comment(3, "reviewer", "Rename it");
  hub.change(250, { state: "closed", merged_at: "2030-01-01T00:20:00Z" });
  expect(await pass(MINUTE)).toEqual(
    expect.arrayContaining([
      { number: 3, text: "reviewer comments:\n  Rename it" },
      { number: 250, text: "merged" },
    ]),
  );

  // A failed check changes nothing in the list. It is found since its work has just pushed.
  all.get(499).lastLanding++;
  await pass(MINUTE);
  hub.statuses.push({ commit: hub.pulls[498].commit, context: "ci", state: "failure" });
  expect(await pass(3 * MINUTE)).toMatchObject([{ number: 499 }]);

  expect(await pass(HOUR - 25 * MINUTE)).toEqual([]);
  // GitHub would not count those that it answers with 304.
  expect(hub.calls.length).toBeLessThanOrEqual(5000 / 5);
  expect(faults).toEqual([]);
});

test("a quiet pull request is asked about less often, and conditionally", async () => {
  const { hub, pass } = await watching(1);
  const looksIn = async (ms) => {
    hub.calls.length = 0;
    await pass(ms);
    return hub.calls.filter(({ path }) => path === "/pulls/1").length;
  };
  const early = await looksIn(5 * MINUTE);
  await pass(20 * MINUTE);
  expect([early > 10, (await looksIn(10 * MINUTE)) <= 2]).toEqual([true, true]);
  expect(new Set(hub.calls.map(({ status }) => status))).toEqual(new Set([304]));
});
