import type { Crypto, VerifyAside } from "../protocol/crypto.ts";

/** A command's proviso did not hold. Nothing of it was written, and nobody was told of it. */
export class ProvisoFailed extends Error {}

/**
 * Checks as if each Ed25519 signature were good, and submits the result on the proviso that they are, so that
 * verifying and deciding take their time side by side. If one is not, it checks again in earnest.
 */
export async function presumingSignatures<Checked, Answer>(
  { crypto, verifyAside }: { crypto: Crypto; verifyAside?: VerifyAside | undefined },
  check: (crypto: Crypto) => Checked,
  submit: (checked: Checked, proviso?: Promise<boolean>) => Promise<Answer>,
): Promise<Answer> {
  if (verifyAside) {
    const outcomes: Promise<boolean>[] = [];
    const checked = check({
      ...crypto,
      verifyEd25519: (...signed) => outcomes.push(verifyAside(...signed)) > 0,
    });
    const proviso = Promise.all(outcomes).then(
      (all) => all.every(Boolean),
      () => false,
    );
    try {
      return await submit(checked, proviso);
    } catch (error) {
      if (!(error instanceof ProvisoFailed)) throw error;
    }
  }
  return submit(check(crypto));
}
