import { createHash } from "node:crypto";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { softPasskey } from "../web/console/authenticator.ts";

export const BROKER = "model-broker";
export const HUMANS = ["owner", "reviewer", "maintainer"];
export const AGENTS = ["builder", "tester"];

/** Each of these marks something that must stay out of receipts, logs and errors. */
export const SECRETS = /ct_model|wb_model|PROSE|PAYLOAD/;
/** The scanner finds a secret in any commit that touches this. */
export const SECRET_FILE = "src/secret.env";
/** A commit that touches this is flagged, and one that touches the next is kept for review by policy. */
export const FLAGGED_FILE = "src/package.json";
export const REVIEW_FILE = "src/AGENTS.md";
export const prose = (what) => `PROSE: ${what}`;
export const replyTo = (questionSha256) => prose(`a reply to ${questionSha256}`);
export const claimToken = (number) => `ct_model${String(number).padStart(32, "0")}`;
export const bearerDigest = (name, edition) => crypto.sha256(`wb_model_${name}_${edition}`);

const signers = new Map();

function signerOf(agent, kid = `${agent}-1`, seed = kid) {
  const private_key = createHash("sha256").update(seed).digest("base64url");
  if (!signers.has(seed)) signers.set(seed, crypto.signer({ agent, kid, alg: "Ed25519", private_key }));
  return signers.get(seed);
}

/** The key that somebody has under these rules. */
export const signerIn = ({ reviewerKey }, name) =>
  signerOf(name, `${name}-${name === "reviewer" ? reviewerKey : 1}`);

export const publicKeyOf = ({ kid, publicKey }) => ({ kid, alg: "Ed25519", public_key: publicKey });

export const SIGNERS = Object.fromEntries(
  [BROKER, ...HUMANS, ...AGENTS].map((name) => [name, signerOf(name)]),
);
export const HANDOFF_SIGNER = { ...signerOf("waybill"), kid: "waybill" };
export const NOT_THE_OWNER = signerOf("owner", "owner-1", "somebody else");

const authenticator = softPasskey("https://waybill.example");

export const PASSKEY = { agent: "maintainer", kid: "passkey-1", assert: authenticator.assert };
export const PASSKEY_AT_ANOTHER_PAGE = {
  ...PASSKEY,
  assert: (text) => authenticator.assert(text, { origin: "https://elsewhere.example" }),
};

export const isGenuine = (signer) => signer === PASSKEY || signer === signers.get(signer.kid);

const brokerKey = (kid) => signerOf(BROKER, kid);

export const keyring = {
  crypto,
  firstKid: SIGNERS[BROKER].kid,
  signerFor: brokerKey,
  create: brokerKey,
  has: () => true,
  destroy() {},
};

/** The registry in the model's own few terms, which are all that the oracle reads of it. */
export const USUAL_RULES = {
  needsApproval: true,
  exclusivePaths: false,
  branches: ["agent/**"],
  forbiddenPaths: [".github/**"],
  approvers: HUMANS,
  builderPaths: ["**"],
  revoked: [],
  keyless: [],
  hasPasskey: true,
  reviewerKey: 1,
  /** A push that touches these takes two approvers. */
  quorumPaths: [],
};

export const NARROWINGS = [
  { needsApproval: true },
  { exclusivePaths: true },
  { branches: ["agent/one"] },
  { forbiddenPaths: [".github/**", "src/**"] },
  { approvers: ["owner"] },
  { builderPaths: ["docs/**"] },
  { revoked: ["reviewer"] },
  { revoked: ["builder"] },
  { revoked: ["tester"] },
  { keyless: ["reviewer"] },
  { hasPasskey: false },
  { quorumPaths: ["**"] },
];

const rulesByText = new Map();

export const rulesIn = (registry) => rulesByText.get(canonical(registry));

export function registryFor(rules) {
  const isListed = (name) => !rules.revoked.includes(name);
  const members = [...HUMANS, ...AGENTS].filter(isListed);
  const entryOf = (name) => ({
    kind: HUMANS.includes(name) ? "human" : "agent",
    operator: name === "owner" || undefined,
    keys: [
      !rules.keyless.includes(name) && publicKeyOf(signerIn(rules, name)),
      name === PASSKEY.agent && rules.hasPasskey && { kid: PASSKEY.kid, ...authenticator.entry },
    ].filter(Boolean),
    policy: name === "builder" ? { allowed_paths: rules.builderPaths } : undefined,
  });
  const document = {
    policy: {
      approval_required_for: rules.needsApproval ? ["git_push"] : [],
      exclusive_paths: rules.exclusivePaths,
      allowed_branches: rules.branches,
      forbidden_paths: rules.forbiddenPaths,
      review_paths: [REVIEW_FILE],
      trusted_approvers: rules.approvers.filter(isListed),
      trusted_senders: members,
      quorums: rules.quorumPaths.map((pattern) => ({ approvers: 2, paths: [pattern] })),
      require_planned_actions: true,
    },
    agents: Object.fromEntries(members.map((name) => [name, entryOf(name)])),
  };
  const text = canonical(document);
  rulesByText.set(text, rules);
  return { text, members };
}
