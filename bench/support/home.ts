// A home with an owner and two agents, and its broker: in this process, or as a real `waybill serve`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { statementText } from "../../src/api/endpoint.ts";
import type { InputOf } from "../../src/api/endpoints.ts";
import { type HandlerName, handle } from "../../src/broker/handlers.ts";
import type { Home } from "../../src/broker/home/home.ts";
import { foundHome } from "../../src/broker/home/init.ts";
import type { NewRemote } from "../../src/broker/home/remote-setup.ts";
import type { Settings } from "../../src/broker/home/settings.ts";
import { openBroker } from "../../src/broker/open.ts";
import { Client } from "../../src/client/client.ts";
import { type Identity, readIdentity } from "../../src/node/identity.ts";
import { isSealed } from "../../src/node/key-file.ts";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import type { Signer } from "../../src/protocol/crypto.ts";
import type { JsonObject } from "../../src/protocol/values.ts";
import type { Bench } from "./bench.ts";
import { expectDecision } from "./measure.ts";
import { BIN, git, peakMbOf, type RunOptions, waybill } from "./processes.ts";

/** `heavy` sends the worst inputs, and `builder` does all other work. */
type Who = "owner" | "builder" | "heavy";

export interface BenchHome {
  home: Home;
  identities: Record<Who, Identity>;
  /** The owner's. */
  signer: Signer;
}

export interface HomeOptions {
  /** By default `origin`, an empty repository. */
  remotes?: NewRemote[] | undefined;
  /** A PostgreSQL URL. By default the ledger is in SQLite. */
  database?: string | undefined;
  /** Goes over a new broker's policy. */
  policy?: JsonObject | undefined;
  settings?: Pick<Settings, "limits" | "endpoints">;
}

/** The limiter still counts every request, but one identity here does the work of a fleet. */
const LIMITS = { requests_per_minute: 100_000_000 };
/** Filling a large ledger takes long enough for its first operations to look stuck. */
const PATIENT = { ack_seconds: 86_400, evidence_seconds: 86_400 };

const identityFile = (home: Home, who: string) => home.path("identities", `${who}.json`);

export async function makeHome(bench: Bench, options: HomeOptions = {}): Promise<BenchHome> {
  const { home } = await foundHome({
    dir: bench.folder("home"),
    database: options.database,
    remotes: options.remotes ?? [await emptyRemote(bench)],
    agents: ["builder", "heavy"],
    humans: [{ name: "owner", passphrase: undefined }],
  });
  home.save({ ...home.settings, ...options.settings, limits: { ...LIMITS, ...options.settings?.limits } });
  const identityOf = (who: Who) => readIdentity(identityFile(home, who));
  const [owner, builder, heavy] = [identityOf("owner"), identityOf("builder"), identityOf("heavy")];
  if (isSealed(owner.key)) throw new Error("the owner's key is sealed");
  const made = { home, identities: { owner, builder, heavy }, signer: sodiumCrypto.signer(owner.key) };
  await setPolicy(made, options.policy);
  return made;
}

async function emptyRemote(bench: Bench): Promise<NewRemote> {
  const url = bench.folder("origin");
  await git(url, "init", "--quiet", "--bare");
  return { name: "origin", url };
}

async function setPolicy(made: BenchHome, policy: JsonObject | undefined): Promise<void> {
  const broker = await openInProcess(made);
  const { registry, version } = await broker.call("owner", "registry", {});
  const document = JSON.parse(registry);
  Object.assign(document.policy, policy);
  document.agents.builder.policy.lifecycle_limits = PATIENT;
  const input = { registry: JSON.stringify(document) };
  const sig = made.signer.sign(statementText(made.home.settings.broker, "applyRegistry", input, version));
  const proof = { kid: made.signer.kid, registry_version: version, sig };
  expectDecision(await broker.call("owner", "applyRegistry", { ...input, proof }), "RECORDED");
  await broker.close();
}

export type InProcess = Awaited<ReturnType<typeof openInProcess>>;

/** A started broker, sweeper and all. The caller closes it. */
export async function openInProcess({ home, identities }: BenchHome) {
  const broker = await openBroker(home, { log: { info() {}, error: console.error } });
  await broker.start();
  return {
    broker,
    close: () => broker.close(),
    call: <N extends HandlerName>(who: Who, name: N, input: InputOf<N>) =>
      handle(broker, name, { tokenSha256: sodiumCrypto.sha256(identities[who].token) }, input),
  };
}

export type Served = Awaited<ReturnType<typeof serve>>;

/** The built broker on loopback, until `stop` or the suite's end. */
export async function serve(bench: Bench, made: BenchHome) {
  const { home, identities } = made;
  const args = [BIN, "serve", "--home", home.dir, "--port", "0", "--json"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "close");
  const stop = () => child.kill() && exited;
  bench.defer(stop);
  const errors: string[] = [];
  bench.defer(() => errors.length > 0 && console.error(errors.join("\n")));
  createInterface({ input: child.stderr }).on("line", (line) => {
    const isInformation = line.startsWith('{"level":30,');
    if (!isInformation) errors.push(line);
  });
  const [line] = await Promise.race([once(createInterface({ input: child.stdout }), "line"), exited]);
  if (typeof line !== "string") throw new Error("the broker did not start");
  const url: string = JSON.parse(line).url;
  return {
    ...made,
    url,
    stop,
    /** What it has logged above the level of information. Whatever is left here is printed at the end. */
    errors,
    /** Since it started. */
    peakMb: () => peakMbOf(child.pid),
    owner: new Client(identities.owner, { url }),
    builder: new Client(identities.builder, { url }),
    heavy: new Client(identities.heavy, { url }),
    /** The built command, as this identity. */
    command: (who: Who, args: string[], options?: RunOptions) =>
      waybill(args, { ...options, env: { WAYBILL_IDENTITY: identityFile(home, who), WAYBILL_URL: url } }),
  };
}
