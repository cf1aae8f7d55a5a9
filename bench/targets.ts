// The systems that a broker calls, on loopback: a shop, the part of GitHub's API for pull requests, and a webhook's receiver.
import { EventEmitter, once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type RequestListener, request } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { HTTP_REQUEST } from "../src/api/effect-types.ts";
import { approveReview, claimHandoff, sendHandoff } from "../src/client/index.ts";
import { MINUTE } from "../src/protocol/time.ts";
import type { Bench } from "./frame.ts";
import type { BenchHome, Served } from "./home.ts";
import { expectDecision } from "./measure.ts";

/** Gives its URL. It lasts until the suite ends. */
export async function listen(bench: Bench, listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  bench.defer(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export type Targets = Awaited<ReturnType<typeof startTargets>>;

/** Each thing that arrives is an event of `arrivals`: `hook KEY TYPE` for a webhook. */
export async function startTargets(bench: Bench) {
  const arrivals = new EventEmitter();
  const refunds = new Set<string>();
  const pulls = new Map<string, object>();

  function answer(
    method: string,
    { pathname, searchParams }: URL,
    body: string,
    id: string,
  ): [number, object] {
    const [, service, ...rest] = pathname.split("/");
    if (service === "broken") return [500, {}];
    if (service === "refunds") {
      if (method === "POST") refunds.add(id);
      return [refunds.has(rest[0] ?? id) ? 200 : 404, {}];
    }
    if (service === "hook") {
      const { type, data } = JSON.parse(body);
      arrivals.emit(`hook ${data.operation_id} ${type}`);
      return [200, {}];
    }
    if (rest.at(-1) !== "pulls") return [200, []];
    if (method === "GET")
      return [200, [pulls.get(searchParams.get("head")?.split(":").at(-1) ?? "") ?? []].flat()];
    const asked = JSON.parse(body);
    const pull = {
      ...asked,
      number: pulls.size + 1,
      state: "open",
      html_url: url,
      head: { sha: "a".repeat(40) },
    };
    pulls.set(asked.head, pull);
    return [201, pull];
  }

  const { url }: { url: string } = await listen(bench, async (incoming, response) => {
    const { method = "", url: path = "", headers } = incoming;
    const [status, body] = answer(
      method,
      new URL(path, url),
      await text(incoming),
      String(headers["idempotency-key"]),
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });

  /** A request with no broker between: a POST if it has a body. */
  async function direct(path: string, body?: object, headers = {}): Promise<void> {
    const sent = request(url + path, { method: body ? "POST" : "GET", headers }).end(JSON.stringify(body));
    const [response] = await once(sent, "response");
    await text(response);
    if (response.statusCode >= 300) throw new Error(`${path} gave ${response.statusCode}`);
  }
  function arrival(name: string): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`no ${name} within a minute`)), MINUTE);
      arrivals.once(name, () => resolve(clearTimeout(timer)));
    });
  }
  return { url, arrivals, arrival, direct };
}

/** Gives a home the endpoints `refund` and `broken`, and a GitHub for `origin`. */
export function connectEndpoints(bench: Bench, { home }: BenchHome, { url }: Targets): void {
  writeFileSync(home.path("shop-token"), bench.seeded.hex(32), { mode: 0o600 });
  const common = {
    origin: url,
    method: "POST" as const,
    body_schema: { type: "object", properties: { amount: { type: "integer" } }, required: ["amount"] },
    credential_file: "shop-token",
  };
  const { origin } = home.settings.remotes;
  home.save({
    ...home.settings,
    remotes: origin ? { origin: { ...origin, github_api: url } } : {},
    endpoints: {
      refund: { ...common, path: "/refunds", confirm: { path: "/refunds/{idempotency_key}" } },
      broken: { ...common, path: "/broken", confirm: "response" },
    },
  });
}

export function connectWebhook(bench: Bench, { home }: BenchHome, { url }: Targets, types?: string[]): void {
  writeFileSync(home.path("hook-secret"), `whsec_${bench.seeded.bytes(24).toString("base64")}`, {
    mode: 0o600,
  });
  home.save({
    ...home.settings,
    webhooks: { bench: { url: `${url}/hook`, secret_file: "hook-secret", types } },
  });
}

/** Sends work whose plan is one request to this endpoint, and gives the proposal that its holder would make. */
export async function plannedRequest(bench: Bench, { owner }: Served, action = "refund") {
  const key = `op-${bench.seeded.hex(16)}`;
  const actions = [{ name: action, tool: HTTP_REQUEST, params: { endpoint: action } }];
  expectDecision(await sendHandoff(owner, { key, to: "builder", purpose: `Do ${key}`, actions }), "RECORDED");
  return { key, action, params: { amount: bench.seeded.below(1_000_000) } };
}

/** The same, claimed by a worker in `folder`. */
export async function claimedRequest(bench: Bench, served: Served, folder: string, action?: string) {
  const proposal = await plannedRequest(bench, served, action);
  const answer = await claimHandoff(served.builder, { key: proposal.key, folder });
  if (answer.decision === "REJECT") throw new Error(`${proposal.key} was not claimed`);
  return { ...proposal, claim_token: answer.claim.token };
}

export async function reviewOf({ owner }: Served, key: string) {
  const review = await owner.call("review", { key });
  if (review.decision === "REJECT") throw new Error(`${key} awaits no review: ${review.reasons[0]?.code}`);
  return review;
}

/** Proposes, reviews and approves, and gives what became of it. */
export async function carryOut(served: Served, proposal: Awaited<ReturnType<typeof claimedRequest>>) {
  expectDecision(await served.builder.call("propose", proposal), "STAGED");
  const [answer = {}] = await approveReview(served.owner, await reviewOf(served, proposal.key));
  return answer;
}
