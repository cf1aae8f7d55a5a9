import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sendHandoff } from "../../src/client/send.ts";
import { listen } from "../e2e/setup/support.ts";
import { BIN } from "../support/cli.ts";
import { GIT_ENV, git, makeRepository } from "../support/git.ts";
import { lacksWall } from "../support/person.ts";
import { eventually, makeWorld, UPSTREAM_TOKEN } from "../support/world.ts";

/** It holds a request to the model open for as long as it works, so the model sees any two runs of a key at once. */
const AGENT = `#!/bin/sh
task=$(curl --silent --show-error --fail "$MODEL/$WAYBILL_KEY") || exit 1
eval "$task"
`;

/** By number: most land on an approval given up front, and the rest need a person in one way or another. */
const TASKS = [
  { script: 'echo "$WAYBILL_KEY" > src/done', waits: "approval:owner", isReviewed: true },
  { script: "echo It is done already", waits: "review:owner" },
  { script: 'waybill ask "$WAYBILL_KEY" Which', waits: "answer:owner" },
  { script: "echo x >> README.md", waits: "answer:owner" },
];
const LANDS = { script: 'ls ../ > src/seen; echo "$WAYBILL_KEY" > src/done' };
const taskOf = (key) => TASKS[Number(key.slice(1)) % 15] ?? LANDS;
const KEYS = Array.from({ length: 30 }, (_, index) => `k${index}`);

async function makeModel() {
  const model = {
    url: "",
    isDown: false,
    refused: [],
    answered: 0,
    open: new Set(),
    overlaps: [],
    holds: false,
    held: undefined,
  };
  const { url } = await listen((request, response) => {
    const key = request.url.slice(1);
    if (model.open.has(key)) model.overlaps.push(key);
    model.open.add(key);
    response.on("close", () => model.open.delete(key));
    if (model.holds) return Object.assign(model, { holds: false, held: key });
    return setTimeout(() => {
      if (model.isDown) model.refused.push(key);
      else model.answered++;
      response.writeHead(model.isDown ? 529 : 200).end(taskOf(key).script);
    }, 200);
  });
  return Object.assign(model, { url });
}

test.skipIf(lacksWall)(
  "a night of 30 handoffs, with an outage, a restart and a killed worker",
  { timeout: 540_000 },
  async () => {
    const [world, model] = await Promise.all([makeWorld(), makeModel()]);
    const second = await makeRepository({ root: world.repo.root, name: "second" });
    writeFileSync(join(world.dir, "token"), UPSTREAM_TOKEN);
    writeFileSync(join(world.dir, "agent.sh"), AGENT, { mode: 0o755 });
    const atHome = ["--home", world.home];
    await world.must(
      "owner",
      "remote",
      "add",
      "second",
      `${world.upstream.url}/second.git`,
      "--credential-file",
      "token",
      ...atHome,
    );
    await world.must("owner", "allow", `localhost:${new URL(model.url).port}`, ...atHome);
    const owner = world.client("owner");
    const repositoryOf = (key) =>
      KEYS.indexOf(key) % 2 ? ["second", second.bare] : ["origin", world.repo.bare];
    for (const key of KEYS) {
      const push = { remote: repositoryOf(key)[0], branch: `agent/${key}` };
      const handoff = { key, to: "builder", purpose: `Do ${key}`, push, paths: ["src/**"] };
      expect((await sendHandoff(owner, handoff, { approve: !taskOf(key).isReviewed })).decision).toBe(
        "RECORDED",
      );
    }

    const workers = [1, 2, 3].map(() => {
      const flags = [
        "--as",
        world.identityOf("builder"),
        "--url",
        world.broker.url,
        "--env",
        "MODEL",
        "--runs",
        "2",
      ];
      const child = spawn(process.execPath, [BIN, "work", ...flags, "--", "./agent.sh"], {
        cwd: world.dir,
        env: { ...GIT_ENV, HOME: world.dir, MODEL: model.url },
      });
      const worker = { child, log: "" };
      child.stderr.on("data", (text) => {
        worker.log += text;
      });
      onTestFinished(() => void child.kill("SIGKILL"));
      return worker;
    });
    const until = (condition) =>
      eventually(condition, 120_000).catch((cause) => {
        throw new Error(workers.map(({ log }) => log).join("\n"), { cause });
      });
    const board = async () => (await owner.call("status", {})).operations;

    await until(() => model.answered >= 8);
    await world.restart();
    await until(() => model.answered >= 13);
    model.holds = true;
    await until(() => model.held);
    const lastRunOf = ({ log }) => log.match(/(?<=waybill: )k\d+(?=: (run|trying))/g)?.at(-1);
    const killed = await until(() => workers.find((worker) => lastRunOf(worker) === model.held));
    killed.child.kill("SIGKILL");
    await until(() => model.answered >= 24);
    model.isDown = true;
    const isFailure = ({ question }) => question?.text.includes("command is failing");
    const told = await until(async () => model.refused.length > 1 && (await board()).find(isFailure));
    model.isDown = false;
    expect(told.question.text).toContain("error: 529");
    expect(new Set(model.refused).size).toBeLessThanOrEqual(2);

    const isSettled = (operation) => {
      const { waits } = taskOf(operation.operation_id);
      return waits
        ? operation.waiting_for === waits && !isFailure(operation)
        : operation.state === "verified";
    };
    await until(
      async () =>
        model.open.size === 0 &&
        (await new Promise((resolve) => setTimeout(resolve, 500)).then(board)).every(isSettled),
    );

    const { operations } = (await world.ask("owner", "status")).json;
    expect(operations.map(({ operation_id }) => operation_id).sort()).toEqual(KEYS.toSorted());
    for (const { operation_id: key, state, attempts } of operations) {
      const [, bare] = repositoryOf(key);
      const landed = await git(bare, "show", `agent/${key}:src/done`, `agent/${key}:src/seen`).catch(
        () => undefined,
      );
      // Of the worker's folder, each saw only its own clone and wall.
      const expected = taskOf(key).waits
        ? ["waiting", undefined]
        : ["verified", `${key}\n${key}\n${key}.wall`];
      expect([state, landed, attempts], key).toEqual([...expected, 1]);
    }
    expect(model.overlaps).toEqual([]);
    const decisions = (await world.receipts()).map(({ decision }) => decision);
    const countOf = (wanted) => decisions.filter((decision) => decision === wanted).length;
    expect(["executed", "asked", "withdrawn"].map(countOf)).toEqual([22, 5, 1]);
  },
);
