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
