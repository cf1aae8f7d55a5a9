import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { nextSteps } from "../../../src/api/next-steps.ts";
import { resultOf } from "../../../src/api/result.ts";
import { partsOf } from "../../../src/api/unknown-text.ts";
import type { RefusalAnswer } from "../../../src/api/views.ts";
import { describeEffect, describeWait, isKeptForResend } from "../../../src/api/wording.ts";
import { messageOf } from "../../../src/protocol/errors.ts";
import type { Reason } from "../../../src/protocol/reasons.ts";
import { Code, capitalised, Hint, Prose, sentence, Text, visible } from "../../shared/text.tsx";
import type { Tone } from "../../shared/tones.ts";

export function Heading({
  title,
  badge,
  children,
}: {
  title: string;
  badge?: ReactNode;
  children?: ReactNode;
}) {
  useEffect(() => {
    document.title = `${visible(title)} · Waybill`;
  }, [title]);
  return (
    <div className="heading">
      <h1>
        <Text>{title}</Text>
      </h1>
      {badge}
      {children && <div className="tools">{children}</div>}
    </div>
  );
}

export function Panel({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="card panel">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function Notice({ tone, title, children }: { tone: Tone; title: ReactNode; children?: ReactNode }) {
  return (
    <div className="notice stack" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="card empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }) {
  const isUnsigned = error instanceof Error && error.name === "NotAllowedError";
  const message = isUnsigned ? "the passkey was not used, so nothing was signed" : messageOf(error);
  return (
    <Notice tone="bad" title={<Text>{sentence(message)}</Text>}>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

/** What a query gave, under its error if the last try failed. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  return (
    <>
      {query.error && <Failure error={query.error} retry={() => query.refetch()} />}
      {query.data !== undefined && children(query.data)}
      {query.isPending && (
        <p className="loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}

/** Each reason, with who acts next and how. */
export function Reasons({ reasons, id }: { reasons: readonly Reason[]; id?: string | undefined }) {
  return (
    <ul className="plain stack">
      {reasons.map((reason) => (
        <li key={reason.code + reason.message}>
          <Text>{capitalised(partsOf(reason).headline)}</Text> <Code>{reason.code}</Code>
          {partsOf(reason).printed && <Prose>{partsOf(reason).printed}</Prose>}
          {nextSteps(reason, { key: id }).map(({ who, text, isAlso }, index) => (
            <p key={text} className="muted">
              <Text>{`${index === 0 ? "What to do" : isAlso ? "Also" : "Or else"}${who ? `, for ${who}` : ""}: `}</Text>
              <Hint>{text}</Hint>
            </p>
          ))}
        </li>
      ))}
    </ul>
  );
}

interface Attempted {
  error: unknown;
  data: (Partial<Omit<RefusalAnswer, "decision">> & { decision: string }) | undefined;
}

/** Why a write did not go through, if it did not. */
export function Setback({ of: { error, data } }: { of: Attempted }) {
  if (error) return <Failure error={error} />;
  if (data?.decision !== "REJECT") return null;
  const isUnknown = resultOf(data) === "unknown";
  return (
    <Notice tone={isUnknown ? "doubt" : "bad"} title={isUnknown ? "The outcome is not known" : "Refused"}>
      <Reasons reasons={data.reasons ?? []} id={data.key} />
      {data.still_kept?.map((kept) => (
        <p key={kept.action}>
          <Text>
            {isKeptForResend(data, kept)
              ? `${describeEffect(kept)} stays approved, so the broker sends it if it turns out not to have happened.`
              : `${describeEffect(kept)} is still kept, waiting for ${describeWait(kept.waiting_for ?? "")}.`}
          </Text>
        </p>
      ))}
    </Notice>
  );
}
