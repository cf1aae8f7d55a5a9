// Each command that writes, with what must be in place before it can run.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { EndpointName } from "../src/api/endpoints.ts";
import { withMember, withoutMember } from "../src/api/roster.ts";
import { amendHandoff, approveReview, type Client, claimHandoff, sendHandoff } from "../src/client/index.ts";
import { editRegistry, readRegistry } from "../src/client/registry.ts";
import { builtinCrypto } from "../src/node/crypto.ts";
import { publicEntry } from "../src/node/key-file.ts";
import { SECOND } from "../src/protocol/time.ts";
import type { Bench } from "./frame.ts";
import type { Served, Who } from "./home.ts";
import { expectDecision } from "./measure.ts";

/** The same write in two forms, of which one is run. */
export interface Write {
  args: string[];
  call(client: Client): Promise<object>;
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
export function newScene(bench: Bench, { owner, builder }: Served) {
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
    const review = await owner.call("review", { key });
    if (review.decision === "REJECT") throw new Error(`${key} awaits no review: ${review.reasons[0]?.code}`);
    return review;
  }
  return { seeded, owner, builder, key, text, folder, assignment, sent, claimed, reviewed };
}

const by = (who: Who, endpoint: EndpointName, prepare: WriteCommand["prepare"]) => ({
  who,
  endpoint,
  prepare,
});

async function addAgent(client: Client, { key: name, seeded }: Scene) {
  const present = await readRegistry(client);
  const next = withMember(present.document, {
    name,
    role: "agent",
    maySend: false,
    key: publicEntry(seeded.key(name)),
  });
  return editRegistry(client, present, next, [[name, builtinCrypto.sha256(seeded.hex(32))]]);
}

async function revokeAgent(client: Client, { key: name }: Scene) {
  const present = await readRegistry(client);
  return editRegistry(client, present, withoutMember(present.document, name));
}

const BRIEF_SECONDS = 0.01;
const pastBriefLimit = () => sleep(3 * BRIEF_SECONDS * SECOND);

const resume = (client: Client) => client.callSigned("resume", { registry_confirmed: false });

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
  invite: by("owner", "invite", async ({ key: name, seeded }) => {
    const input = {
      name,
      role: "agent" as const,
      may_send: false,
      code_sha256: seeded.hex(64),
      lifetime_seconds: 3600,
    };
    return { args: ["invite", name], call: (client) => client.callSigned("invite", input) };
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
  "rotate broker-key": by("owner", "rotateBrokerKey", async () => ({
    args: ["rotate", "broker-key"],
    call: (client) => client.callSigned("rotateBrokerKey", {}),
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
