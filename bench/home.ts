// A home with an owner and a builder, and its broker: in this process, or as a real `waybill serve`.
import { statementText } from "../src/api/endpoint.ts";
import type { InputOf } from "../src/api/endpoints.ts";
import { type HandlerName, handle } from "../src/broker/handlers.ts";
import type { Home } from "../src/broker/home/home.ts";
import { foundHome } from "../src/broker/home/init.ts";
import type { NewRemote } from "../src/broker/home/remote-setup.ts";
import type { Settings } from "../src/broker/home/settings.ts";
import { openBroker } from "../src/broker/open.ts";
import { Client } from "../src/client/client.ts";
import { type Identity, readIdentity } from "../src/node/identity.ts";
import { isSealed } from "../src/node/key-file.ts";
import { sodiumCrypto } from "../src/node/sodium.ts";
import type { Signer } from "../src/protocol/crypto.ts";
import type { JsonObject } from "../src/protocol/values.ts";
import { storeDatabase } from "./databases.ts";
import type { Bench } from "./frame.ts";
import { expectDecision } from "./measure.ts";
import { BIN, git, type RunOptions, startServer, waybill } from "./processes.ts";

export type Who = "owner" | "builder";

export interface BenchHome {
  home: Home;
  identities: Record<Who, Identity>;
  /** The owner's. */
  signer: Signer;
}

export interface HomeOptions {
  /** By default `origin`, an empty repository. */
  remotes?: NewRemote[] | undefined;
  /** A PostgreSQL URL, whatever `--store` says. */
  database?: string | undefined;
  /** Goes over a new broker's policy. */
  policy?: JsonObject | undefined;
  limits?: Settings["limits"];
}

/** The limiter still counts every request, but one identity here does the work of a fleet. */
const LIMITS = { requests_per_minute: 100_000_000 };
/** Filling a large ledger takes long enough for its first operations to look stuck. */
const PATIENT = { ack_seconds: 86_400, evidence_seconds: 86_400 };

const identityFile = (home: Home, who: string) => home.path("identities", `${who}.json`);

export async function makeHome(bench: Bench, options: HomeOptions = {}): Promise<BenchHome> {
  const { home } = await foundHome({
    dir: bench.folder("home"),
    database: options.database ?? (await storeDatabase(bench)),
    remotes: options.remotes ?? [await emptyRemote(bench)],
    agents: ["builder"],
    humans: [{ name: "owner", passphrase: undefined }],
  });
  home.save({ ...home.settings, limits: { ...LIMITS, ...options.limits } });
  const [owner, builder] = [
    readIdentity(identityFile(home, "owner")),
    readIdentity(identityFile(home, "builder")),
  ];
  if (isSealed(owner.key)) throw new Error("the owner's key is sealed");
  const made = { home, identities: { owner, builder }, signer: sodiumCrypto.signer(owner.key) };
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
  const proof = proofOf(made, "applyRegistry", input, version);
  expectDecision(await broker.call("owner", "applyRegistry", { ...input, proof }), "RECORDED");
  await broker.close();
}

/** The owner's signature on a change of rights. */
export function proofOf({ home, signer }: BenchHome, request: string, input: object, version: number) {
  const sig = signer.sign(statementText(home.settings.broker, request, input, version));
  return { kid: signer.kid, registry_version: version, sig };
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

/** The built broker on loopback, until the suite ends. */
export async function serve(bench: Bench, made: BenchHome, env: NodeJS.ProcessEnv = {}) {
  const { home, identities } = made;
  const server = await startServer(bench, [BIN, "serve", "--home", home.dir, "--port", "0", "--json"], env);
  const { url } = server;
  const envOf = (who: string) => ({ WAYBILL_IDENTITY: identityFile(home, who), WAYBILL_URL: url });
  return {
    ...made,
    ...server,
    envOf,
    owner: new Client(identities.owner, { url }),
    builder: new Client(identities.builder, { url }),
    /** The built command, as this identity. */
    command: (who: string, args: string[], options: RunOptions = {}) =>
      waybill(args, { ...options, env: { ...envOf(who), ...options.env } }),
  };
}
