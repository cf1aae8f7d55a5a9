import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import type { RecoveryStep } from "../../../src/api/views.ts";
import { call, type Output } from "../api.ts";
import { Loaded, Setback } from "../parts/states.tsx";
import { refresh, useLive } from "../queries.ts";

const STEP_LABELS: Record<RecoveryStep, string> = {
  redeliver: "Offer it again",
  fence_and_redeliver: "Take it back and offer it again",
  verify: "Check the outcome again",
  request_artifact: "Ask for the result",
};

/** The one step that fits. The broker takes it only if no other has been taken since it was shown. */
export function Recovery({ id }: { id: string }) {
  const preview = useLive("previewRecovery", { key: id });
  const isTaking = useRef(false);
  const recover = useMutation({
    mutationFn: (shown: { step: RecoveryStep; steps_taken: number }) =>
      call("recover", { key: id, ...shown }),
    async onSettled() {
      await refresh();
      isTaking.current = false;
    },
  });
  const button = ({ step, steps_taken }: Output<"previewRecovery">) =>
    step && (
      <button
        type="button"
        className="primary"
        disabled={recover.isPending}
        onClick={({ detail: clicks }) => {
          // By the second click of a double click, the button may stand for the next step.
          if (clicks > 1 || isTaking.current) return;
          isTaking.current = true;
          recover.mutate({ step, steps_taken });
        }}
      >
        {STEP_LABELS[step]}
      </button>
    );
  return (
    <>
      <Loaded query={preview}>{button}</Loaded>
      <Setback of={recover} />
    </>
  );
}
