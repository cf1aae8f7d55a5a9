import { expect, test } from "vitest";
import * as z from "zod";
import { ENDPOINTS } from "../../src/api/endpoints.ts";
import { readIdentity } from "../../src/client/index.ts";
import { waybill } from "../support/cli.ts";
import { makeWorld } from "../support/world.ts";

const operationsIn = ({ paths }) =>
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );

test("the document has every endpoint, and every reference and path parameter resolves", async () => {
  const { json: document, stdout } = await waybill(["openapi"]);
  const operations = operationsIn(document);
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(
    [...Object.keys(ENDPOINTS), "receipts", "events"].sort(),
  );
  for (const [, pointer] of stdout.matchAll(/"\$ref": "#\/?(.*)"/g))
    expect(document, pointer).toHaveProperty(pointer.split("/"));
  for (const { path, parameters } of operations) {
    const declared = parameters.filter((each) => each.in === "path" && each.schema).map(({ name }) => name);
    expect(declared).toEqual(path.match(/(?<=\{)\w+/g) ?? []);
  }
});

test("a caller that knows only the served document does a piece of work, and every answer fits it", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Summarise", "--key", "a/b", "--expect", "summary.md");
  const headers = { authorization: `Bearer ${readIdentity(world.identityOf("builder")).token}` };
  expect((await fetch(`${world.broker.url}/openapi.json`)).status).toBe(401);
  const document = await (await fetch(`${world.broker.url}/openapi.json`, { headers })).json();
  function resolved(node) {
    if (typeof node !== "object" || node === null) return node;
    if (node.$ref)
      return resolved(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((at, name) => at[name], document),
      );
    return Array.isArray(node)
      ? node.map(resolved)
      : Object.fromEntries(Object.entries(node).map(([name, value]) => [name, resolved(value)]));
  }
  const schemaOf = (part) => z.fromJSONSchema(resolved(part).content["application/json"].schema);

  async function call(id, body, key = "a/b") {
    const { path, method, requestBody, responses } = operationsIn(document).find((o) => o.operationId === id);
    if (body) schemaOf(requestBody).parse(body);
    const url = document.servers[0].url + path.replace("{key}", encodeURIComponent(key));
    const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
    const answer = await response.json();
    schemaOf(responses[response.status] ?? responses.default).parse(answer);
    return { ...answer, status: response.status };
  }
  const claim_token = `ct_${"a".repeat(32)}`;
  expect((await call("inbox")).operations).toHaveLength(1);
  expect(await call("claim", { claim_token })).toMatchObject({ decision: "ACCEPT" });
  expect(await call("claim", { claim_token: `${claim_token}b` })).toMatchObject({ status: 409 });
  expect(await call("show", undefined, "none")).toMatchObject({ status: 404 });
  await call("complete", { claim_token, files: [{ path: "summary.md", base64: btoa("Short.") }] });
  expect((await call("wait", { claim_token, seconds: 20 })).operation.state).toBe("verified");
});
