import { text } from "node:stream/consumers";
import { listen } from "./faults.ts";

export const SHOP_TOKEN = "planted-shop-credential-91c2";

const reply = (response, status, body = {}, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));

/** A payment API. It makes a refund for every request, unless `honoursKey` is set and it has seen the key. */
export async function startShop() {
  const shop = { url: "", refunds: [], requests: [], honoursKey: false, next: undefined };
  shop.url = await listen(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    if (headers.authorization !== `Bearer ${SHOP_TOKEN}`) return reply(response, 401);
    if (method === "GET")
      return reply(response, shop.refunds.some(({ key }) => url === `/refunds/${key}`) ? 200 : 404);
    shop.requests.push({ method, url, headers, body });
    const next = shop.next;
    shop.next = undefined;
    if (next) return reply(response, ...next);
    const key = headers["idempotency-key"];
    if (!(shop.honoursKey && shop.refunds.some((refund) => refund.key === key)))
      shop.refunds.push({ key, url, body });
    return reply(response, 201);
  });
  return shop;
}

export const refundEndpoint = (origin, members = {}) => ({
  origin,
  method: "POST",
  path: "/charges/{charge}/refunds",
  body_schema: {
    type: "object",
    properties: { amount: { type: "integer", maximum: 1000 }, note: { type: "string" } },
    required: ["amount"],
  },
  credential_file: "shop-token",
  confirm: { path: "/refunds/{idempotency_key}" },
  ...members,
});

/** The part of GitHub's API that the connector uses, for any one repository. */
export async function startGitHub(token) {
  const hub = { url: "", pulls: [], calls: [], next: undefined, lists: {}, logRequests: [] };
  const logs = await listen((request, response) => {
    hub.logRequests.push(request.headers);
    response
      .writeHead(200, { "content-type": "text/plain" })
      .end(`${"passing\n".repeat(5000)}\u001b[31mexpected 1, got 2\n`);
  });
  hub.url = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, hub.url);
    const [, owner, path] = /^\/repos\/([^/]+)\/[^/]+(.*)$/.exec(pathname);
    const body = JSON.parse((await text(request)) || "{}");
    hub.calls.push({ method: request.method, path, at: Date.now() });
    if (request.headers.authorization !== `token ${token}`)
      return reply(response, 401, { message: "Bad credentials" });
    if (path.startsWith("/actions/jobs/")) return reply(response, 302, {}, { location: logs });
    if (path !== "/pulls") return reply(response, 200, hub.lists[path.split("/").at(-1)]?.(path) ?? []);
    if (request.method === "GET") {
      const isAsked = ({ branch, base }) =>
        `${decodeURIComponent(owner)}:${branch}` === searchParams.get("head") &&
        (searchParams.get("base") ?? base) === base;
      return reply(response, 200, hub.pulls.filter(isAsked).toReversed());
    }
    const next = hub.next;
    hub.next = undefined;
    if (next) return reply(response, ...next);
    if (
      hub.pulls.some(
        ({ branch, base, state }) => branch === body.head && base === body.base && state === "open",
      )
    ) {
      const errors = [
        {
          resource: "PullRequest",
          code: "custom",
          message: `A pull request already exists for ${owner}:${body.head}.`,
        },
      ];
      return reply(response, 422, { message: "Validation Failed", errors });
    }
    const number = hub.pulls.length + 1;
    hub.pulls.push({
      ...body,
      branch: body.head,
      number,
      state: "open",
      merged_at: null,
      html_url: `${hub.url}/pull/${number}`,
      head: { sha: "a".repeat(40) },
    });
    return reply(response, 201, hub.pulls.at(-1));
  });
  return hub;
}
