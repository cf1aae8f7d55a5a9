// The console's requests, made with no browser.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { CSRF_HEADER } from "../../../src/api/console.ts";

/** Always to the test's own broker, whatever the Host header says. */
export async function send(broker, route, headers, body = undefined) {
  const [method, path] = route.split(" ");
  const all = Object.entries({ ...(body && { "content-type": "application/json" }), ...headers });
  const outgoing = request(broker.url + path, {
    method,
    headers: Object.fromEntries(all.filter(([, value]) => value)),
  });
  const [response] = await once(outgoing.end(body && JSON.stringify(body)), "response");
  const content = await text(response);
  const json = response.headers["content-type"]?.startsWith("application/json") && JSON.parse(content);
  return { status: response.statusCode, headers: response.headers, content, json };
}

export async function linkFor(world, ...flags) {
  const { host, origin, hash } = new URL((await world.must("owner", "console", ...flags)).url);
  return { host, origin, authorization: `Bearer ${hash.split("/").at(-1)}` };
}

export const spend = (broker, link) => send(broker, "POST /v1/console/sign-in", link);

export async function sessionFor(world, ...flags) {
  const link = await linkFor(world, ...flags);
  return sessionFrom(link, await spend(world.broker, link));
}

/** The headers with which a page goes on after it has signed in. */
export function sessionFrom({ host, origin }, { headers, json }) {
  return {
    host,
    origin,
    cookie: headers["set-cookie"][0].split(";")[0],
    [CSRF_HEADER]: json.csrf,
  };
}

export const BOARD = "GET /v1/operations";
export const statusOf = async (...exchange) => (await send(...exchange)).status;
