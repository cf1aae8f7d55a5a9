// One dialog for the whole console. It outlives the button that opened it, which its own answer often takes away.
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef, useSyncExternalStore } from "react";
import type { Answer, OpenEffect } from "../../../src/api/views.ts";
import { describeEffect } from "../../../src/api/wording.ts";
import { Text } from "../../shared/text.tsx";
import { Notice, Setback } from "../parts/states.tsx";
import { refresh } from "../queries.ts";

export interface Question {
  title: string;
  /** What will happen. */
  consequences: ReactNode;
  /** The label of the button that does it. */
  action: string;
  tone: "stop" | "start";
  run(): Promise<Answer>;
}

let asked: Question | undefined;
const listeners = new Set<() => void>();

export function ask(question: Question | undefined): void {
  asked = question;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function EffectList({ effects }: { effects: readonly OpenEffect[] }) {
  return (
    <ul>
      {effects.map((effect) => (
        <li key={`${effect.key} ${effect.action}`}>
          <Text>{`${effect.key}: ${describeEffect(effect)}`}</Text>
        </li>
      ))}
    </ul>
  );
}

const inFlightIn = (answer: Answer | undefined) =>
  (answer?.decision === "REJECT" ? undefined : answer?.in_flight) ?? [];

function Dialog({ title, consequences, action, tone, run }: Question) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = () => dialog.current?.close();
  useEffect(() => {
    const element = dialog.current;
    if (!element?.open) element?.showModal();
    // Its question was about the page that is being left.
    const leave = () => element?.close();
    addEventListener("hashchange", leave);
    return () => removeEventListener("hashchange", leave);
  }, []);
  const act = useMutation({
    mutationFn: run,
    onSuccess: (answer) => answer.decision !== "REJECT" && inFlightIn(answer).length === 0 && close(),
    onSettled: () => void refresh(),
  });
  const inFlight = inFlightIn(act.data);
  return (
    <dialog ref={dialog} className="card confirm" aria-labelledby={titleId} onClose={() => ask(undefined)}>
      <h2 id={titleId}>
        <Text>{title}</Text>
      </h2>
      {inFlight.length === 0 ? (
        consequences
      ) : (
        <Notice tone="doubt" title="That is done, but something was already on its way">
          <p>
            If it had left the broker, it may still land. The broker watches for it, and receipts how it ends.
          </p>
          <EffectList effects={inFlight} />
        </Notice>
      )}
      <Setback of={act} />
      {act.isPending && (
        <p role="status">Waiting for an answer. Closing this does not take the request back.</p>
      )}
      <div className="heading">
        <button type="button" onClick={close}>
          {act.isIdle ? "Go back" : "Close"}
        </button>
        {inFlight.length === 0 && (
          <button
            type="button"
            className={tone === "stop" ? "primary danger" : "primary"}
            disabled={act.isPending}
            onClick={() => act.mutate()}
          >
            {action}
          </button>
        )}
      </div>
    </dialog>
  );
}

export function Confirmation() {
  const question = useSyncExternalStore(subscribe, () => asked);
  return question && <Dialog {...question} />;
}
