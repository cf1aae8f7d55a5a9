import type { SignedGrant } from "../../api/effects.ts";
import type { Approval, ApprovalSubject } from "../../protocol/packet.ts";

/** A grant as it is when it is given, before any use. */
export interface GivenGrant {
  signed: SignedGrant;
  /** A digest of where its remote was when it was made. */
  address?: string | undefined;
  /** For a routine grant: where a denial ends it. */
  arena?: string | undefined;
  /** Present if it came with an approval, and has no signature of its own. */
  granting?: GrantingApproval | undefined;
}

/** An approval whose signature stands for a routine grant too. `type` is the kind of effect that it approved. */
export interface GrantingApproval {
  approval: Approval;
  subject: ApprovalSubject;
  type: string;
}
