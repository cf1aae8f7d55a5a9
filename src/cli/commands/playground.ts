import { cpSync, existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { Option } from "commander";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { finish, type OutputOptions, say } from "../output.ts";

interface PlaygroundFlags extends OutputOptions {
  port?: number;
  out?: string;
}

function siteFolder(): string {
  return join(dirname(createRequire(import.meta.url).resolve("waybill/package.json")), "dist/web/playground");
}

function copyTo(folder: string, options: PlaygroundFlags): void {
  try {
    if (existsSync(folder) && readdirSync(folder).length > 0) throw new Error("it is not empty");
    cpSync(siteFolder(), folder, { recursive: true });
  } catch (cause) {
    throw new WaybillError("bad_option", `cannot copy the playground to ${folder}: ${causeOf(cause)}`, {
      cause,
    });
  }
  finish(
    options,
    { folder },
    () => `Copied to ${printable(folder)}. Any static host can serve it, under any path.`,
  );
}

async function serve(options: PlaygroundFlags): Promise<void> {
  const { fastify } = await import("fastify");
  const { fastifyStatic } = await import("@fastify/static");
  const app = fastify().register(fastifyStatic, { root: siteFolder(), wildcard: false });
  // A mistyped address leads to the playground. A script or a picture that is missing is still an error.
  app.setNotFoundHandler(({ headers }, reply) =>
    headers.accept?.includes("text/html")
      ? reply.redirect("/")
      : reply.code(404).send("There is no such file."),
  );
  const url = await app.listen({ host: "127.0.0.1", port: options.port ?? 0 }).catch((cause) => {
    throw new WaybillError(
      "bad_option",
      `cannot serve the playground: ${causeOf(cause)}; try another --port`,
      { cause },
    );
  });
  say(options.json ? JSON.stringify({ url }) : `The playground is at ${url} until you press Ctrl-C.`);
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "try the checks, a race and the receipts in your browser",
  examples: ["waybill playground", "waybill playground --out site/playground"],
  define(command) {
    command
      .option(
        "--port <number>",
        "serve it on this port of 127.0.0.1 (default: a free one)",
        wholeNumber(0, 65_535),
      )
      .addOption(
        new Option("--out <folder>", "copy it to a new or empty folder, for any static host").conflicts(
          "port",
        ),
      )
      .action((options: PlaygroundFlags) =>
        options.out === undefined ? serve(options) : copyTo(resolve(options.out), options),
      );
  },
};
