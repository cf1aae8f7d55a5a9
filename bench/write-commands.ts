// Each command that writes, with what must be in place before it can run.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { EndpointName } from "../src/api/endpoints.ts";
import { withMember, withoutMember } from "../src/api/registry-edits.ts";
import {
  amendHandoff,
  approveReview,
  type Client,
  claimHandoff,
  grantPushes,
  sendHandoff,
} from "../src/client/index.ts";
import { editRegistry, readRegistry } from "../src/client/registry.ts";
import { builtinCrypto } from "../src/node/crypto.ts";
import { writeJson } from "../src/node/files.ts";
import { publicEntry } from "../src/node/key-file.ts";
import { SECOND } from "../src/protocol/time.ts";
import type { JsonObject } from "../src/protocol/values.ts";
import type { Bench } from "./frame.ts";
import type { Served, Who } from "./home.ts";
import { expectDecision } from "./measure.ts";
import { reviewOf } from "./targets.ts";

/** The same write in two forms, of which one is run. */
export interface Write {
  args: string[];
  call(client: Client): Promise<object>;
  /** The identity file of a caller who is not the command's `who`. */
  as?: string;
  /** Puts the broker back as the other commands need it. */
  undo?(): Promise<unknown>;
}

export interface WriteCommand {
  who: Who;
  /** The request that does the writing. */
  endpoint: EndpointName;
  prepare(scene: Scene): Promise<Write>;
}

type Scene = ReturnType<typeof newScene>;

/** A key and a worker's folder that are new, and the steps that bring the work along. */
export function newScene(bench: Bench, served: Served) {
  const { owner, builder, url } = served;
  const { seeded } = bench;
  const [key, text, folder] = [`op-${seeded.hex(16)}`, `Note ${seeded.hex(40)}`, bench.folder("worker")];
  const assignment = { key, to: "builder", purpose: text, paths: ["src/**"] };
  const sent = async () => void expectDecision(await sendHandoff(owner, assignment), "RECORDED");
  async function claimed() {
    await sent();
    const answer = await claimHandoff(builder, { key, folder });
    if (answer.decision === "REJECT") throw new Error(`${key} was not claimed: ${answer.reasons[0]?.code}`);
    return { key, claim_token: answer.claim.token };
  }
  async function reviewed() {
    await builder.call("complete", await claimed());
    return reviewOf(served, key);
  }
  return { url, seeded, owner, builder, key, text, folder, assignment, sent, claimed, reviewed };
}

const by = (who: Who, endpoint: EndpointName, prepare: WriteCommand["prepare"]) => ({
  who,
  endpoint,
  prepare,
});

async function addAgent(
  client: Client,
  { key: name, seeded }: Scene,
  { key, token } = { key: seeded.key(name), token: seeded.hex(32) },
) {
  const present = await readRegistry(client);
  const next = withMember(present.document, {
    name,
    role: "agent",
    maySend: false,
    key: publicEntry(key),
  });
  return editRegistry(client, present, next, [[name, builtinCrypto.sha256(token)]]);
}

async function revokeAgent(client: Client, { key: name }: Scene) {
  const present = await readRegistry(client);
  return editRegistry(client, present, withoutMember(present.document, name));
}

/** The identity file of an agent that is named for the scene. */
function newcomer({ url, owner, key: name, seeded, folder }: Scene, token = `wb_${seeded.hex(32)}`) {
  const [as, key] = [join(folder, "newcomer.json"), seeded.key(name)];
  writeJson(as, { ...owner.identity, url, name, role: "agent", token, key });
  return { as, key, token };
}

const invite = (client: Client, { key: name }: Scene, code: string) =>
  client.callSigned("invite", {
    name,
    role: "agent",
    may_send: false,
    code_sha256: builtinCrypto.sha256(code),
    lifetime_seconds: 3600,
  });

const rotation = (what: "token" | "key") =>
  by("builder", "rotate", async (scene) => {
    const { owner, seeded } = scene;
    const agent = newcomer(scene);
    await addAgent(owner, scene, agent);
    const key = what === "key" ? publicEntry({ ...seeded.key(scene.key), kid: "next" }) : undefined;
    return {
      as: agent.as,
      args: ["rotate", what],
      call: (client) => client.callSigned("rotate", { token_sha256: seeded.hex(64), key }),
      undo: () => revokeAgent(owner, scene),
    };
  });

export const GRANT = {
  receiver: "builder",
  remote: "origin",
  branches: "agent/**",
  paths: ["src/**"],
  uses: 1_000_000,
  expires: "1d",
};

const BRIEF_SECONDS = 0.01;
const pastBriefLimit = () => sleep(3 * BRIEF_SECONDS * SECOND);

async function resume(client: Client) {
  const { hold = null, registry_version } = await client.call("whoami", {});
  return client.callSigned("resume", { hold, registry_confirmed: false }, registry_version);
}

export const WRITE_COMMANDS = {
  claim: by("builder", "claim", async ({ key, sent, seeded }) => {
    await sent();
    return {
      args: ["claim", key],
      call: (client) => client.call("claim", { key, claim_token: seeded.claimToken() }),
    };
  }),
  "claim --next": by("builder", "claimNext", async ({ sent, seeded }) => {
    await sent();
    return {
      args: ["claim", "--next"],
      call: (client) => client.call("claimNext", { claim_token: seeded.claimToken() }),
    };
  }),
  "claim --takeover": by("builder", "claim", async ({ key, owner, builder, assignment, seeded }) => {
    // Claimed with nothing saved, as by a worker that has lost its disk.
    await sendHandoff(owner, { ...assignment, limits: { evidence_seconds: BRIEF_SECONDS } });
    expectDecision(await builder.call("claim", { key, claim_token: seeded.claimToken() }), "ACCEPT");
    await pastBriefLimit();
    const input = { key, claim_token: seeded.claimToken(), takeover: true };
    return { args: ["claim", key, "--takeover"], call: (client) => client.call("claim", input) };
  }),
  send: by("owner", "send", async ({ key, text, assignment }) => ({
    args: ["send", "builder", text, "--key", key, "--paths", "src/**"],
    call: (client) => sendHandoff(client, assignment),
  })),
  amend: by("owner", "send", async ({ key, claimed }) => {
    await claimed();
    return {
      args: ["amend", key, "--add-paths", "docs/**"],
      call: (client) => amendHandoff(client, key, { addPaths: ["docs/**"] }),
    };
  }),
  ask: by("builder", "ask", async ({ key, text, claimed }) => {
    const holder = await claimed();
    return { args: ["ask", key, text], call: (client) => client.call("ask", { ...holder, text }) };
  }),
  answer: by("owner", "answer", async ({ key, text, builder, claimed }) => {
    await builder.call("ask", { ...(await claimed()), text });
    return { args: ["answer", key, text], call: (client) => client.call("answer", { key, text }) };
  }),
  report: by("builder", "report", async ({ key, claimed }) => {
    const holder = await claimed();
    return {
      args: ["report", key, "progress"],
      call: (client) => client.call("report", { ...holder, event: "progress" }),
    };
  }),
  complete: by("builder", "complete", async ({ key, claimed }) => {
    const holder = await claimed();
    return { args: ["complete", key], call: (client) => client.call("complete", holder) };
  }),
  "approve a completion": by("owner", "approve", async ({ key, reviewed }) => {
    const review = await reviewed();
    return {
      args: ["approve", key, "--completion", String(review.outcome?.approval.params.completion)],
      call: async (client) => (await approveReview(client, review))[0] ?? {},
    };
  }),
  deny: by("owner", "deny", async ({ key, text, reviewed }) => {
    await reviewed();
    return { args: ["deny", key, "--reason", text], call: (client) => client.call("deny", { key, text }) };
  }),
  cancel: by("owner", "cancel", async ({ key, claimed }) => {
    await claimed();
    return { args: ["cancel", key], call: (client) => client.call("cancel", { key }) };
  }),
  release: by("owner", "release", async ({ key, claimed }) => {
    await claimed();
    return {
      args: ["release", key, "--force"],
      call: (client) => client.call("release", { key, force: true }),
    };
  }),
  recover: by("owner", "recover", async ({ key, owner, assignment }) => {
    await sendHandoff(owner, { ...assignment, limits: { ack_seconds: BRIEF_SECONDS } });
    await pastBriefLimit();
    return {
      args: ["recover", key, "--yes"],
      call: (client) => client.call("recover", { key, step: "redeliver" }),
      undo: () => owner.call("cancel", { key }),
    };
  }),
  resolve: by("owner", "report", async ({ key, claimed }) => {
    await claimed();
    return { args: ["resolve", key], call: (client) => client.call("report", { key, event: "resolved" }) };
  }),
  invite: by("owner", "invite", async (scene) => ({
    args: ["invite", scene.key],
    call: (client) => invite(client, scene, scene.seeded.hex(32)),
  })),
  join: by("builder", "join", async (scene) => {
    const { owner, seeded, folder } = scene;
    const { as, key, token: code } = newcomer(scene, `inv_${seeded.hex(32)}`);
    await invite(owner, scene, code);
    return {
      as,
      args: ["join", code, "--out", join(folder, "identity.json")],
      call: (client) => client.call("join", { key: publicEntry(key), token_sha256: seeded.hex(64) }),
      undo: () => revokeAgent(owner, scene),
    };
  }),
  "agent add": by("owner", "applyRegistry", async (scene) => ({
    args: ["agent", "add", scene.key, "--out", join(scene.folder, "identity.json")],
    call: (client) => addAgent(client, scene),
    undo: () => revokeAgent(scene.owner, scene),
  })),
  "agent revoke": by("owner", "applyRegistry", async (scene) => {
    await addAgent(scene.owner, scene);
    return { args: ["agent", "revoke", scene.key], call: (client) => revokeAgent(client, scene) };
  }),
  "registry apply": by("owner", "applyRegistry", async ({ owner, folder, key }) => {
    const present = await readRegistry(owner);
    const policy = {
      ...(present.document.policy as JsonObject),
      allowed_branches: ["agent/**", `${key}/**`],
    };
    const [next, file] = [{ ...present.document, policy }, join(folder, "registry.json")];
    writeJson(file, next);
    return { args: ["registry", "apply", file], call: (client) => editRegistry(client, present, next) };
  }),
  "grant add": by("owner", "grant", async () => ({
    args: ["grant", "builder", "--push", "origin:agent/**", "--paths", "src/**"],
    call: (client) => grantPushes(client, GRANT),
  })),
  "grant revoke": by("owner", "revokeGrant", async ({ owner }) => {
    const { id } = await grantPushes(owner, GRANT);
    return { args: ["grant", "revoke", id], call: (client) => client.call("revokeGrant", { id }) };
  }),
  "rotate token": rotation("token"),
  "rotate key": rotation("key"),
  "rotate broker-key": by("owner", "rotateBrokerKey", async () => ({
    args: ["rotate", "broker-key"],
    call: async (client) =>
      client.callSigned("rotateBrokerKey", { retiring: (await client.call("checkpoint", {})).kid }),
  })),
  hold: by("owner", "hold", async ({ owner }) => ({
    args: ["hold"],
    call: (client) => client.call("hold", {}),
    undo: () => resume(owner),
  })),
  resume: by("owner", "resume", async ({ owner }) => {
    await owner.call("hold", {});
    return { args: ["resume"], call: resume };
  }),
};
