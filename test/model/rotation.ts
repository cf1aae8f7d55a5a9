import { signedCall } from "./acts.ts";
import { AGENTS, bearerDigest, HUMANS, publicKeyOf, registryFor, signerIn } from "./cast.ts";

export function rotateToken(world) {
  const name = world.random.pick([...HUMANS, ...AGENTS]);
  return signedCall(world, name, "rotate", { token_sha256: bearerDigest(name, world.oracle.nextBearer) });
}

/** The reviewer sends, approves and grants, so all three lapse with the old key. */
export async function rotateKey(world) {
  const { oracle } = world;
  const next = { ...oracle.rules, reviewerKey: world.nextNumber() };
  registryFor(next);
  const key = publicKeyOf(signerIn(next, "reviewer"));
  const answer = await signedCall(world, "reviewer", "rotate", { key });
  if (answer?.decision === "RECORDED") oracle.reach("key rotated");
}

export function rotateBrokerKey(world) {
  return signedCall(world, "owner", "rotateBrokerKey", { retiring: world.oracle.chain.at(-1).receipt.kid });
}

export async function useOldToken(world) {
  const { oracle, random } = world;
  const tokenSha256 = random.pick(oracle.oldBearers.slice(-4));
  const answer = await world.callWith(tokenSha256, "hold", {});
  oracle.require(!answer, "authority", "a token was taken after it had been replaced");
  oracle.reach("old token refused");
}
