import { CONSOLE, type ConsoleInput, type ConsoleName, type ConsoleOutput } from "../api/console.ts";
import { type Client, queryOf } from "./client.ts";

/** One call of the console's API, which also takes a person's bearer token. */
export async function callConsole<N extends ConsoleName>(client: Client, name: N, input: ConsoleInput<N>) {
  const { method, path } = CONSOLE[name];
  const request =
    method === "GET"
      ? { method, path: path + queryOf(input as object) }
      : { method, path, headers: { "content-type": "application/json" }, body: JSON.stringify(input) };
  return (await client.transport.json(request)) as ConsoleOutput<N>;
}
