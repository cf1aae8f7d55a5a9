import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import * as z from "zod/mini";
import { freePort } from "../../../src/cli/run/port.ts";
import { lacks } from "../../e2e/setup/support.ts";
import { listen } from "../../support/faults.ts";
import { tempFolder } from "../../support/git.ts";
import { eventually } from "../../support/world.ts";

const NTFY = join(process.env.WAYBILL_NTFY ?? "", "bin/ntfy");

export const lacksNtfy = lacks(
  "ntfy: set WAYBILL_NTFY to what scripts/install-ntfy.sh prints",
  existsSync(NTFY),
);
export const lacksBus = lacks(
  "dbus-daemon, gdbus and python3-dbusmock",
  ["/usr/bin/dbus-daemon", "/usr/bin/gdbus", "/usr/lib/python3/dist-packages/dbusmock"].every(existsSync),
);

function start([program, ...args], { env = {} } = {}) {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

export const NTFY_TOKEN = `tk_${"planted0".repeat(4).slice(0, 29)}`;

/** The real server, which takes nothing without the token. */
export async function startNtfy() {
  const [dir, port] = [tempFolder(), await freePort()];
  // Nobody signs in with the password, so its hash need only be well formed.
  const config = {
    "listen-http": `127.0.0.1:${port}`,
    "auth-file": join(dir, "users.db"),
    "auth-default-access": "deny-all",
    "auth-users": [`person:$2a$10$${"a".repeat(53)}:admin`],
    "auth-tokens": [`person:${NTFY_TOKEN}`],
  };
  writeFileSync(join(dir, "server.yml"), JSON.stringify(config));
  start([NTFY, "serve", "--config", join(dir, "server.yml")]);
  const url = `http://127.0.0.1:${port}`;
  await eventually(() => fetch(`${url}/v1/health`).catch(() => false));
  async function messagesAt(topicUrl) {
    const answer = await fetch(`${topicUrl}/json?poll=1`, {
      headers: { authorization: `Bearer ${NTFY_TOKEN}` },
    });
    return (await answer.text()).split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
  }
  return { url, messagesAt };
}

/** A real session bus of its own, on which python-dbusmock is the notification service. `calls` is its log. */
export async function startDesktop(socket = join(tempFolder(), "bus"), run = start) {
  const env = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${socket}` };
  const bus = run(["/usr/bin/dbus-daemon", "--session", `--address=unix:path=${socket}`, "--print-address"]);
  await once(bus.stdout, "data");
  const service = run("/usr/bin/python3 -u -m dbusmock --session -t notification_daemon".split(" "), { env });
  const desktop = { env, calls: "" };
  service.stdout.setEncoding("utf8").on("data", (text) => {
    desktop.calls += text;
  });
  await once(
    run("/usr/bin/gdbus wait --session --timeout 30 org.freedesktop.Notifications".split(" "), { env }),
    "exit",
  );
  return desktop;
}

const sized = (most) => z.string().check(z.minLength(1), z.maxLength(most));
const plain = (most) =>
  z.strictObject({ type: z.literal("plain_text"), text: sized(most), emoji: z.literal(false) });
const link = z.strictObject({
  type: z.literal("mrkdwn"),
  text: sized(3000).check(z.regex(/^<https?:[^\s<>|&]+\|[\w ]+>$/)),
  verbatim: z.literal(true),
});

/** The members and limits that each service documents, narrowed to those that show text as it is. */
const STAND_INS = {
  slack: {
    ok: "ok",
    schema: z.strictObject({
      text: sized(4000),
      mrkdwn: z.literal(false),
      unfurl_links: z.literal(false),
      blocks: z
        .array(
          z.union([
            z.strictObject({ type: z.literal("header"), text: plain(150) }),
            z.strictObject({ type: z.literal("section"), text: z.union([plain(3000), link]) }),
          ]),
        )
        .check(z.maxLength(50)),
    }),
  },
  telegram: {
    ok: '{"ok":true,"result":{"message_id":1}}',
    schema: z.strictObject({
      chat_id: sized(64),
      text: sized(4096),
      link_preview_options: z.strictObject({ is_disabled: z.literal(true) }),
    }),
  },
  webhook: { ok: "", schema: z.unknown() },
};

/** Keeps what it takes in `taken`. While `answer` is set, that handles each request instead. */
export async function startStandIn(type) {
  const { ok, schema } = STAND_INS[type];
  const service = { url: "", tries: 0, taken: [], answer: undefined };
  service.url = await listen(async (request, response) => {
    const raw = await text(request);
    service.tries++;
    if (service.answer) return service.answer(response);
    const { data: body } = schema.safeParse(JSON.parse(raw));
    if (!body || request.method !== "POST" || request.headers["content-type"] !== "application/json")
      return response.writeHead(400).end("invalid_payload");
    service.taken.push({ path: request.url, headers: request.headers, raw, body });
    response.end(ok);
  });
  return service;
}
