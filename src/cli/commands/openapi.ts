import { openApiDocument } from "../../api/openapi.ts";
import { DEFAULT_PORT } from "../../broker/home/settings.ts";
import type { CommandSpec } from "../command.ts";
import { say } from "../output.ts";

export const spec: CommandSpec = {
  group: "offline",
  summary: "print the HTTP API as an OpenAPI 3.1 document",
  examples: ["waybill openapi --url https://waybill.example.com > openapi.json"],
  define(command) {
    command
      .option(
        "--url <url>",
        "the broker's address, to put in the document",
        `http://127.0.0.1:${DEFAULT_PORT}`,
      )
      .action(({ url }: { url: string }) => say(JSON.stringify(openApiDocument(url), null, 2)));
  },
};
