// The reads and small commands that no other suite times: each against the least that its interface can cost.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { MARK } from "../src/cli/service/files.ts";
import { grantPushes, readIdentity } from "../src/client/index.ts";
import { mcpOverStdio } from "./calls.ts";
import { BARE_NODE, commandCase, compareWith, type Invocation, startCase } from "./cases.ts";
import { fill } from "./fill.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision, timeEach, times } from "./measure.ts";
import { newParcel } from "./packets.ts";
import { waybill } from "./processes.ts";
import { SMALL, startHost, type Upstream } from "./repositories.ts";
import { GRANT, newScene, WRITE_COMMANDS } from "./write-commands.ts";

async function reads(bench: Bench, served: Served, key: string, size: string) {
  const { url, identities, owner, peakMb } = served;
  const lapOf =
    (path: string, token = identities.owner.token) =>
    () =>
      timeEach(times(bench.upTo(20), String), async () => {
        const [response] = await once(
          get(url + path, { headers: { authorization: `Bearer ${token}` } }),
          "response",
        );
        const body = await text(response);
        if (response.statusCode !== 200) throw new Error(`${path} gave ${body}`);
      });
  const sha256 = (await owner.call("show", { key })).brief?.files[0]?.sha256;
  const paths = [
    ...["whoami", "registry", "checkpoint", "grants", "reviews", "receipts?key=KEY"].map(
      (path) => `/v1/${path}`,
    ),
    ...["", "/files/SHA", "/recovery"].map((path) => `/v1/operations/KEY${path}`),
    ...["receipts", "receipts?key=KEY", "chain"].map((path) => `/v1/console/${path}`),
    ...["/metrics", "/readyz", "/openapi.json"],
  ];
  const cases = paths.map((path) => [
    `GET ${path}, ${size}`,
    { lap: lapOf(path.replace("KEY", key).replace("SHA", String(sha256))), peakMb },
  ]);
  const { as = "" } = await WRITE_COMMANDS.join.prepare(newScene(bench, served));
  const drafts = () =>
    timeEach(
      times(bench.upTo(20), () => ({ key: bench.seeded.hex(16), to: "builder" })),
      async (input) => expectDecision(await owner.call("prepare", input), "DRAFT"),
    );
  await compareWith(
    bench,
    { name: "GET /healthz", unit: "/healthz", lap: lapOf("/healthz") },
    {
      ...Object.fromEntries(cases),
      [`GET /v1/invitation, ${size}`]: { lap: lapOf("/v1/invitation", readIdentity(as).token), peakMb },
      [`POST /v1/drafts, client, ${size}`]: { lap: drafts, peakMb },
    },
  );
}

/** Only its plan: to carry one out would change the machine. */
function serviceDryRun(bench: Bench, verb: string, says: RegExp, ...more: string[]) {
  const folder = bench.folder("service");
  const [programDir, stateDir] = [join(folder, "program"), join(folder, "state")];
  const places = ["--name", "waybill-bench", "--program-dir", programDir, "--state-dir", stateDir];
  return { args: ["service", verb, "--dry-run", ...places, ...more], says, programDir };
}

async function commands(bench: Bench, served: Served, upstream: Upstream, key: string) {
  const { seeded } = bench;
  const [home, owner, builder] = [
    ["--home", served.home.dir],
    served.envOf("owner"),
    served.envOf("builder"),
  ];
  const credential = join(bench.folder("secret"), "token");
  writeFileSync(credential, upstream.token, { mode: 0o600 });
  const spare = ["--home", (await makeHome(bench)).home.dir];
  const adding = (name: string) => [
    "remote",
    "add",
    name,
    upstream.remote.url,
    "--credential-file",
    credential,
    ...spare,
  ];
  const asOwner =
    (...args: string[]) =>
    () => ({ args, env: owner });
  /** In a new folder, which also stands for the user's home. */
  const apart = (args: string[], more: Partial<Invocation> = {}) => {
    const cwd = bench.folder("apart");
    return { args, cwd, ...more, env: { HOME: cwd, XDG_CONFIG_HOME: cwd, ...more.env } };
  };
  const signing =
    (...args: string[]) =>
    () => {
      const invocation = apart(["sign", ...args, "packet.json", "--key", owner.WAYBILL_IDENTITY]);
      const { handoff } = JSON.parse(newParcel(seeded, served.signer).packet);
      writeFileSync(join(invocation.cwd, "packet.json"), JSON.stringify({ handoff }));
      return invocation;
    };
  const all: Record<string, () => Invocation | Promise<Invocation>> = {
    "--help": () => ({ args: ["--help"] }),
    explain: () => ({ args: ["explain", "non_fast_forward"] }),
    openapi: () => ({ args: ["openapi"] }),
    keygen: () => apart(["keygen", `agent-${seeded.hex(8)}`]),
    "sign packet": signing("packet"),
    "sign approval": signing("approval", "--action", "push", "--expires", "1d"),
    "report --file": () =>
      apart(["report", seeded.hex(16), "delegated", "--file", "events.ndjson", "--actor", "owner"]),
    login: () => apart(["login", builder.WAYBILL_IDENTITY]),
    connect: () => apart(["connect", "claude-code"], { env: builder }),
    init: () =>
      apart(
        [
          "init",
          "--home",
          "home",
          "--remote",
          `origin=${upstream.remote.url}`,
          "--credential-file",
          credential,
          "--agent",
          "builder",
          "--human",
          "owner",
          "--yes",
        ],
        { env: { WAYBILL_PASSPHRASE: seeded.hex(24) } },
      ),
    // It finds the home readable, and exits 2. All that it looks at is the suite's own.
    doctor: () =>
      apart(["doctor", ...home, "--person-home", ".", "--engine-socket", "absent"], {
        env: builder,
        codes: [2],
      }),
    whoami: asOwner("whoami"),
    show: asOwner("show", key),
    review: asOwner("review", key),
    async wait() {
      const scene = newScene(bench, served);
      await served.builder.call("ask", { ...(await scene.claimed()), text: scene.text });
      await served.owner.call("answer", { key: scene.key, text: scene.text });
      return { args: ["wait", scene.key], cwd: scene.folder, env: builder };
    },
    console: asOwner("console"),
    "agent list": asOwner("agent", "list"),
    "grant list": asOwner("grant", "list"),
    "registry export": asOwner("registry", "export"),
    "receipts checkpoint": asOwner("receipts", "checkpoint"),
    "remote list": () => ({ args: ["remote", "list", ...home] }),
    "remote check": () => ({ args: ["remote", "check", ...home] }),
    // In a home of their own, so that the others find one remote however many rounds have run.
    "remote add": () => ({ args: adding(`remote-${seeded.hex(8)}`) }),
    async "remote remove"() {
      const name = `remote-${seeded.hex(8)}`;
      await waybill(adding(name));
      return { args: ["remote", "remove", name, ...spare] };
    },
    "service install --dry-run": () =>
      serviceDryRun(bench, "install", /serve[\s\S]*Nothing was changed/, ...home),
    "service uninstall --dry-run"() {
      const { programDir, ...invocation } = serviceDryRun(
        bench,
        "uninstall",
        /program[\s\S]*Nothing was changed/,
      );
      mkdirSync(join(programDir, "bin"), { recursive: true });
      writeFileSync(join(programDir, "bin", "waybill"), MARK);
      return invocation;
    },
  };
  const cases = Object.entries(all).map(([name, prepare]) => [`waybill ${name}`, commandCase(prepare)]);
  await compareWith(bench, BARE_NODE, Object.fromEntries(cases), bench.upTo(5));
}

async function starts(bench: Bench, served: Served, key: string, size: string) {
  const mcp = startCase(async () => {
    const server = await mcpOverStdio(bench, served);
    expectDecision(await server.call("status", { key }), "OK");
    return server;
  });
  await compareWith(bench, BARE_NODE, { "waybill mcp, until its first answer": mcp }, bench.upTo(5));
  await served.stop();
  const broker = startCase(async () => {
    const again = await serve(bench, served);
    await again.owner.call("show", { key });
    return again;
  });
  await compareWith(
    bench,
    BARE_NODE,
    { [`waybill serve, until its first answer, ${size}`]: broker },
    bench.upTo(5),
  );
}

export const suite: Suite = {
  async run(bench) {
    const [upstream, count] = [await startHost(bench, "origin", SMALL), bench.scaled(10_000)];
    const made = await makeHome(bench, { remotes: [upstream.remote] });
    await fill(bench, made, count);
    const served = await serve(bench, made);
    const scene = newScene(bench, served);
    await scene.reviewed();
    expectDecision(await grantPushes(served.owner, GRANT), "RECORDED");
    const size = `${counted(count)} operations`;
    await reads(bench, served, scene.key, size);
    await commands(bench, served, upstream, scene.key);
    await starts(bench, served, scene.key, size);
  },
};
