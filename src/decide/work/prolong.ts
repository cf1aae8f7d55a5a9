import { BARRIER } from "../../api/vocabulary.ts";
import { formatTime } from "../../protocol/time.ts";
import { rule } from "../core/draft.ts";
import { describe } from "../core/effect.ts";
import { journal } from "../core/journal.ts";

/** The broker that sent an effect is still waiting for its answer, so the outcome does not count as unknown yet. */
export const prolong = rule((draft, { key, id, byMs }: { key: string; id: number; byMs: number }): void => {
  const operation = draft.get("operation", key);
  const intent = operation?.intent;
  if (!operation || intent?.id !== id || intent.unknown) return;
  const deadline = Math.max(intent.deadline, draft.now + byMs);
  journal(
    draft,
    { ...operation, intent: { ...intent, deadline, checkAt: deadline } },
    {
      kind: "effect",
      decision: "under_way",
      actor: BARRIER,
      conditions: { effect_unknown_from: deadline },
      details: { ...describe(intent), intent: id, deadline: formatTime(deadline) },
    },
  );
});
