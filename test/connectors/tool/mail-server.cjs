// An MCP server whose faults a test chooses. It keeps what it sends in a folder, and reads its orders there.
const { appendFileSync, existsSync, readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");

const folder = process.argv[2];
const order = (name) => (existsSync(`${folder}/${name}`) ? readFileSync(`${folder}/${name}`, "utf8") : "");
const say = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (words) => ({ content: [{ type: "text", text: words }] });
const inputSchema = {
  type: "object",
  properties: { to: { type: "string" }, body: { type: "string" }, copies: { type: "integer" } },
  required: ["to"],
};

function step(name) {
  if (order("die-at") === name) process.kill(process.pid, "SIGKILL");
  while (name === "tools/list" && order("stall")) {
    appendFileSync(`${folder}/stalled`, ".");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  }
}

function flood(line) {
  while (process.stdout.write(line));
  process.stdout.once("drain", () => flood(line));
}

function call({ name, arguments: values }, line) {
  if (values.to === "hang") return undefined;
  if (values.to === "flood") return flood('{"jsonrpc":"2.0","method":"notifications/noise"}\n'.repeat(100));
  if (values.to === "endless") return flood("x".repeat(65536));
  if (name === "search") return text(`nothing from ${values.to}`);
  step("before sending");
  appendFileSync(`${folder}/sent`, `${line}\n`);
  step("after sending");
  if (values.to === "silent") return undefined;
  const { MAIL_KEY } = process.env;
  if (values.to === "error") return { ...text(`no copy was filed with ${MAIL_KEY}`), isError: true };
  return text(`queued for ${values.to} as Basic ${Buffer.from(`me:${MAIL_KEY}`).toString("base64")}`);
}

step("start");
console.log("Mail server ready");
createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  step(method);
  const serverInfo = { name: "mail", version: "1" };
  if (method === "initialize")
    say({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  const tools = ["send", "search"].map((name) => ({ name, description: order(name) || name, inputSchema }));
  if (method === "tools/list") say({ id, result: { tools } });
  const result = method === "tools/call" && call(params, line);
  if (result) say({ id, result });
});
