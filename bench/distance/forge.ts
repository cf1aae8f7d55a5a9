// A stand-in for Gitea's API, with what a push asks of it. It answers at once, so only the distance is timed.
import type { RequestListener } from "node:http";

/** `pullFrom` opens pull request 1 from a branch, as the repository's owner would by hand. */
export function standInForge() {
  const time = new Date().toISOString();
  const pulls: object[] = [];
  const answers: [RegExp, (query: URLSearchParams) => unknown][] = [
    [/\/version$/, () => ({ version: "1.25.5" })],
    [/\/branches\/[^/]+$/, () => ({ protected: false })],
    [/\/pulls$/, (query) => (query.get("state") === "closed" ? [] : pulls)],
    [/\/pulls\/1$/, () => pulls[0]],
    [/\/timeline$/, (query) => (query.get("page") === "1" ? [{ type: "pull_push" }] : null)],
    [/\/(comments|reviews)$/, () => []],
    [/\/status$/, () => ({ statuses: null })],
    [/\/permission$/, () => ({ permission: "owner" })],
  ];
  const api: RequestListener = (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "https://forge");
    const answer = answers.find(([pattern]) => pattern.test(pathname))?.[1](searchParams);
    response.writeHead(answer === undefined ? 404 : 200).end(JSON.stringify(answer));
  };
  function pullFrom(branch: string, sha: string): void {
    const end = (ref: string) => ({ ref, label: ref, sha, repo: { id: 1 } });
    pulls.push({
      ...{ number: 1, title: "Work", html_url: "https://forge.invalid/pulls/1", state: "open", labels: [] },
      ...{
        user: { login: "owner" },
        head: end(branch),
        base: end("main"),
        created_at: time,
        updated_at: time,
      },
    });
  }
  return { api, pullFrom };
}
