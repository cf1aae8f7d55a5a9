import { expect, test } from "vitest";
import { start } from "../store/support.ts";

test.each([
  [
    "a message of Node's own answers no job",
    `worker.emit("message", { "watch:import": [] })`,
    ["undefined", "string"],
  ],
  ["a thread that ends without an error answers nothing", "worker.terminate()", ["undefined", "undefined"]],
])("%s", async (_, disturb, answers) => {
  const { ended } = start(
    "",
    `
    const { Thread } = await import(${JSON.stringify(new URL("../../dist/node/thread.js", import.meta.url).href)});
    process.on("worker", (worker) => ${disturb});
    const thread = new Thread("inspection-worker", {});
    const ask = (body) => thread.ask({ task: "schemaFault", input: { schema: '{"type":"object"}', body } });
    console.log(JSON.stringify((await Promise.all([ask({}), ask([])])).map((answer) => typeof answer)));`,
  );
  expect(JSON.parse((await ended).lines[0])).toEqual(answers);
});
