/** The wire format, as it is once the structure check has passed. Unknown fields are kept, and signed. */
export interface Packet {
  handoff: Handoff;
  signature?: PacketSignature | null;
}

export interface PacketSignature {
  signer: string;
  kid?: string | null;
  alg?: "Ed25519";
  sig: string;
}

export type OnFailure = "reject" | "retry_with_budget" | "escalate" | "request_human";

export interface Handoff {
  schema_version: "0.1";
  id: string;
  idempotency_key: string;
  trace_id: string;
  from: string;
  to: string;
  purpose: string;
  on_failure: OnFailure;
  inputs: { state_revision: unknown; artifact_refs: ArtifactRef[] };
  scope: { owned_paths: string[]; forbidden: string[] };
  authority: {
    allowed_tools: string[];
    approval_required_for: string[];
    budget: Budget;
    approvals?: Approval[] | null;
  };
  acceptance: {
    output_schema: unknown;
    required_evidence: string[];
    expires_at: string;
    evidence?: Evidence[] | null;
  };
  planned_actions?: PlannedAction[] | null;
  depends_on?: string[] | null;
  /** Terms that only a Waybill broker reads. */
  waybill?: unknown;
}

/** An integer that a double cannot hold exactly is a bigint. */
export type Amount = number | bigint;

export interface Budget {
  tokens: Amount;
  usd: Amount;
  minutes: Amount;
}

export interface ArtifactRef {
  path: string;
  sha256?: string | null;
}

export interface Evidence {
  kind: string;
  ref?: unknown;
  sha256?: string | null;
  verbatim?: unknown;
}

export type Params = Record<string, unknown>;

export interface PlannedAction {
  name: string;
  tool: string;
  params?: Params | null;
  est_tokens?: Amount | null;
  est_usd?: Amount | null;
  est_minutes?: Amount | null;
}

export interface Approval {
  action: string;
  approver: string;
  expires_at?: unknown;
  params?: Params | null;
  kid?: unknown;
  sig?: unknown;
  /** What a passkey signed: `authenticator_data` and `client_data_json`, in base64url. */
  webauthn?: unknown;
}

/** The handoff that an approval's signature is bound to. */
export type ApprovalSubject = Pick<Handoff, "idempotency_key" | "from" | "to">;

/** An approval that travels apart from its packet. */
export interface DetachedApproval extends Approval, ApprovalSubject {
  handoff_id?: string;
}
