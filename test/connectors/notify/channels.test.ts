import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { statementText } from "../../../src/api/endpoint.ts";
import { startServer } from "../../../src/server/start.ts";
import { tryGit } from "../../support/git.ts";
import { hasPostgres, newDatabase } from "../../support/postgres.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { codesOf, eventually, makeWorld, serve } from "../../support/world.ts";
import { lacksBus, lacksNtfy, NTFY_TOKEN, startDesktop, startNtfy, startStandIn } from "./services.ts";

const BOT = "12345:planted-bot-token";
const SECRET = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;

function fileWith(world, name, content) {
  writeFileSync(join(world.dir, name), `${content}\n`);
  return name;
}

const hookInput = (world, name, { url }) => ({
  name,
  destination: { type: "webhook", url, secret: SECRET },
  broker_url: world.broker.url,
  nonce: name,
});

async function addHook(world, person, name = "hook") {
  const hook = await startStandIn("webhook");
  const answer = await world.client(person).callSigned("addChannel", hookInput(world, name, hook));
  expect(answer.decision).toBe("RECORDED");
  return hook;
}

const itemsOf = ({ taken }) =>
  taken.map(({ body }) => body.data.items.map(({ need, round }) => `${need} ${round}`));

/** Work with no packet, which asks its sender a question. */
async function asks(world, key, to = undefined) {
  await world.client("owner").call("report", { key, event: "delegated", to: "builder" });
  await world.client("builder").call("report", { key, event: "accepted" });
  const answer = await world.client("builder").call("ask", { key, text: "planted prose", to });
  expect(answer.decision).toBe("RECORDED");
}

test.skipIf(lacksNtfy || lacksBus)(
  "each channel hears of a push, as inert text, and no secret shows",
  async () => {
    const [ntfy, desktop, slack, telegram, hook] = await Promise.all([
      startNtfy(),
      startDesktop(),
      ...["slack", "telegram", "webhook"].map(startStandIn),
    ]);
    const settings = { notify: { gather: "0.2s" }, public_url: "https://waybill.example" };
    const world = await makeWorld({ settings, env: desktop.env });
    const add = (...args) => world.must("owner", "notify", "add", ...args);
    const bot = ["telegram", "--server", telegram.url, "--token-file", fileWith(world, "bot", BOT)];

    telegram.answer = (response) =>
      response.end(JSON.stringify({ ok: true, result: [{ message: { chat: { id: 42, username: "me" } } }] }));
    expect((await world.run("owner", ["notify", "add", ...bot])).stderr).toContain("42 (@me)");
    telegram.answer = undefined;
    const mistaken = await world.run("owner", ["notify", "add", "webhook", "--url", hook.url]);
    expect([mistaken.code, hook.tries]).toEqual([1, 0]);

    const [{ subscribe }, { secret }] = await Promise.all([
      add("ntfy", "--server", ntfy.url, "--token-file", fileWith(world, "ntfy", NTFY_TOKEN)),
      add("webhook", "--address-file", fileWith(world, "hook", `${hook.url}/planted-path`)),
      world.run("owner", ["notify", "add", "slack", "--address-file", "-"], {
        input: `${slack.url}/planted-path\r\n`,
      }),
      add(...bot, "--chat", "42"),
      add("desktop"),
    ]);
    await grantTicketless(world, "--review");
    const container = await containerOf(world);
    const pushed = await container.push("agent/<!channel>@all`x`evil.com", {
      "package.json": "{}\n",
      "src/new.txt": "a\nb\n",
    });
    expect(pushed.stderr).toContain("Staged");

    const [{ operation_id: key }] = (await world.client("owner").call("queue", {})).operations;
    const [published] = await eventually(() =>
      ntfy.messagesAt(subscribe).then((all) => all.length > 0 && all),
    );
    await eventually(
      () => desktop.calls.includes("Notify") && [slack, telegram, hook].every(({ taken }) => taken[0]),
    );
    const link = `https://waybill.example/#/review?key=${key}`;
    const [line] = published.message.split("\n");
    expect(line).toMatch(
      /^builder: push to review, agent···channel··all·x·evil·com in project \(1 commit, 2 files, \+3 −0\)\. Flags: dependencies\.$/,
    );
    expect(published).toMatchObject({
      title: "A review waits for you",
      message: `${line}\n${link}`,
      click: link,
    });
    expect(published.content_type).toBeUndefined();
    expect(desktop.calls).toContain(
      `Notify "Waybill" 0 "" "A review waits for you" "${line}\n${link}" [] {} -1`,
    );
    expect(slack.taken[0].body.blocks.slice(1).map(({ text }) => text.text)).toEqual([
      line,
      `<${link}|Open in Waybill>`,
    ]);
    expect(telegram.taken[0]).toMatchObject({
      path: `/bot${BOT}/sendMessage`,
      body: { chat_id: "42", text: `A review waits for you\n\n${line}\n${link}` },
    });
    const [{ raw, headers }] = hook.taken;
    expect(new Webhook(secret).verify(raw, headers).data.items).toMatchObject([
      { need: "review", text: line, url: link },
    ]);

    slack.answer = (response) => response.writeHead(404).end("no_service");
    telegram.answer = (response) =>
      response.writeHead(401).end(JSON.stringify({ description: `no bot${BOT}` }));
    const tried = await world.ask("owner", "notify", "test");
    expect([tried.code, tried.json.tests.map(({ fault }) => fault)]).toEqual([
      2,
      [
        undefined,
        undefined,
        "the answer was 404: no_service",
        "the answer was 401: no bot[secret removed]",
        undefined,
      ],
    ]);
    const listed = await world.run("owner", ["notify", "list"]);
    expect(listed.stdout.match(/last sent/g)).toHaveLength(5);
    await world.must("owner", "notify", "remove", "slack");
    const shown = [
      listed.stdout,
      tried.stdout,
      world.broker.log,
      JSON.stringify(await world.receipts()),
    ].join();
    for (const hidden of ["planted", secret, new URL(subscribe).pathname])
      expect(shown).not.toContain(hidden);
  },
);

test("a channel takes a person's signature, once", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"] });
  const [owner, hook] = [world.client("owner"), await startStandIn("webhook")];
  const input = hookInput(world, "hook", hook);
  const signer = await owner.signer();
  const { registry_version } = await owner.call("whoami", {});
  const sig = signer.sign(statementText(owner.identity.broker, "addChannel", input, registry_version));
  const signed = { ...input, proof: { kid: signer.kid, registry_version, sig } };
  const elsewhere = { ...signed, destination: { ...input.destination, url: `${hook.url}/other` } };
  expect(codesOf(await owner.call("addChannel", elsewhere))).toEqual(["proof_invalid"]);
  expect(codesOf(await world.client("builder").callSigned("addChannel", input))).toEqual(["not_permitted"]);
  const desktop = { ...input, destination: { type: "desktop" } };
  expect(codesOf(await owner.callSigned("addChannel", desktop))).toEqual(["desktop_missing"]);

  await owner.call("addChannel", signed);
  expect(codesOf(await owner.callSigned("addChannel", { ...input, nonce: "2" }))).toEqual(["channel_exists"]);
  const reviewer = world.client("reviewer");
  expect((await reviewer.call("channels", {})).channels).toEqual([]);
  expect((await reviewer.call("removeChannel", { name: "hook" })).decision).toBe("UNCHANGED");
  await owner.call("removeChannel", { name: "hook" });
  await owner.call("addChannel", signed);
  expect((await owner.call("channels", {})).channels).toEqual([]);

  expect(codesOf(await reviewer.callSigned("addChannel", input))).toEqual(["not_permitted"]);
});

test("those who can act are told and reminded once, and then the operator is", async () => {
  const world = await makeWorld({ humans: ["owner", "reviewer"], settings: { notify: { gather: "0.1s" } } });
  // Only an operator may name a server without TLS.
  await world.editRegistry((registry) => {
    registry.agents.reviewer.operator = true;
  });
  const [ofOwner, ofReviewer] = [await addHook(world, "owner"), await addHook(world, "reviewer")];
  await world.editRegistry((registry) => {
    registry.agents.reviewer.operator = false;
    registry.policy.trusted_approvers = ["reviewer"];
  });
  const work = await world.handoff("k");
  let minutes = 0;
  await world.broker.stop();
  const clock = () => Date.now() + minutes * 60_000;
  const server = await startServer({
    home: world.home,
    port: Number(new URL(world.broker.url).port),
    clock,
    logLevel: "silent",
  });
  try {
    await world.push(work, { "src/a.txt": "1\n" });
    await eventually(() => ofReviewer.taken[0]);
    expect((await tryGit(work, ["push"])).stderr).toContain("taged");
    await asks(world, "answered", "reviewer");
    await eventually(() => ofReviewer.taken[1]);
    await world.client("reviewer").call("answer", { key: "answered", text: "yes" });
    await world.client("owner").call("cancel", { key: "answered" });
    minutes = 31;
    await eventually(() => ofReviewer.taken[2]);
    expect(ofOwner.taken).toEqual([]);
    minutes = 61;
    await eventually(() => ofOwner.taken[0]);
    expect(ofOwner.taken[0].body.text).toContain(
      "No answer from reviewer. builder: push to review, agent/k in project",
    );

    await world.client("owner").call("report", { key: "idle", event: "delegated", to: "builder" });
    await world.client("builder").call("report", { key: "idle", event: "accepted" });
    minutes = 600;
    await world.reaches("idle", "stuck");
    await eventually(() => ofOwner.taken[1]);
    await world.client("owner").call("hold", {});
    await eventually(() => ofOwner.taken[2]);
  } finally {
    await server.stop();
  }
  expect(itemsOf(ofReviewer)).toEqual([["review first"], ["question first"], ["review reminder"]]);
  expect(itemsOf(ofOwner)).toEqual([["review operator"], ["trouble first"], ["hold first"]]);
  expect(JSON.stringify(ofReviewer.taken)).not.toContain("planted prose");
});

test.skipIf(!hasPostgres)(
  "with two brokers a burst is one message, and a channel that is down or slow loses nothing and delays no other",
  async () => {
    const world = await makeWorld({ database: await newDatabase(), settings: { notify: { gather: "1s" } } });
    const other = await serve(world.home);
    const [well, down, slow] = await Promise.all(
      ["well", "down", "slow"].map((name) => addHook(world, "owner", name)),
    );
    const held = [];
    down.answer = (response) => response.writeHead(400).end();
    slow.answer = (response) => held.push(response);
    await Promise.all(Array.from({ length: 8 }, (_, index) => asks(world, `k${index}`)));
    await eventually(() => well.taken[0] && held[0] && down.tries > 1);
    expect(well.taken[0].body.text).toMatch(/^8 things wait for you\n.*And 3 more/s);
    const { channels } = await world.client("owner").call("channels", {});
    expect(channels.map(({ fault }) => fault)).toEqual(["the answer was 400", undefined, undefined]);

    slow.answer = undefined;
    held[0].destroy();
    await Promise.all([other.stop(), world.restart("SIGTERM")]);
    down.answer = undefined;
    await eventually(() => down.taken[0] && slow.taken[0]);
    await world.broker.stop();
    const all = [Array(8).fill("question first")];
    expect([well, down, slow].map(itemsOf)).toEqual([all, all, all]);
    expect([well.tries, held.length]).toEqual([1, 1]);
  },
);
