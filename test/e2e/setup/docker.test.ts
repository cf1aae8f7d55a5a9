// No engine runs here. The image's own files are built and started outside a container instead.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BIN, scratch } from "../../support/cli.ts";
import { freePort, PASSPHRASE, runProgram } from "./support.ts";

const root = resolve(BIN, "../../..");
const read = (name) => readFileSync(join(root, name), "utf8");
const listAfter = (label, text) => JSON.parse(new RegExp(`^ *${label} (\\[.*)$`, "m").exec(text)[1]);

test("what .dockerignore admits builds a broker, which the compose file starts and finds healthy", async () => {
  const [stage, image, home] = [scratch(), scratch(), scratch()];
  const admitted = read(".dockerignore").match(/(?<=^!).+/gm);
  const isAdmitted = (name) => admitted.some((glob) => new RegExp(`^${glob.replace("*", ".*")}$`).test(name));
  for (const name of readdirSync(root).filter(isAdmitted))
    cpSync(join(root, name), join(stage, name), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(stage, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.js"], { cwd: stage, stdio: "pipe" });
  for (const [, from, to] of read("Dockerfile").matchAll(/^COPY --from=build \/opt\/waybill\/(\S+) (\S+)$/gm))
    cpSync(join(stage, from), join(image, to), { recursive: true });

  const waybill = join(image, /ln -s (\S+)/.exec(read("Dockerfile"))[1]);
  const env = {
    PATH: process.env.PATH,
    WAYBILL_HOME: home,
    XDG_STATE_HOME: scratch(),
    WAYBILL_PASSPHRASE: PASSPHRASE,
  };
  expect(await runProgram([waybill, "init", "--human", "owner", "--yes"], { env })).toMatchObject({
    code: 0,
  });
  expect((await runProgram([waybill, ...listAfter("CMD", read("Dockerfile"))], { env })).stderr).toContain(
    "in the clear",
  );

  const port = String(await freePort());
  const [, , ...check] = listAfter("test:", read("compose.yaml")).map((word) => word.replace("7420", port));
  const health = async () => (await runProgram([process.execPath, ...check])).code;
  expect(await health()).toBe(1);
  const command = listAfter("command:", read("compose.yaml"));
  const broker = spawn(waybill, [...command, "--host", "127.0.0.1", "--port", port], { env });
  onTestFinished(() => broker.kill("SIGKILL"));
  await expect.poll(health, { timeout: 30_000 }).toBe(0);
  broker.kill();
  expect(await once(broker, "close")).toEqual([0, null]);
});
