// Under `waybill work` an agent has one handoff, and the worker does its claiming and its waiting.
import { isHandoffToken } from "../api/handoff-token.ts";
import type { Desk, Tool } from "./tool.ts";

export const isUnderWorker = () => Boolean(process.env.WAYBILL_KEY && process.env.WAYBILL_CLAIM_TOKEN);

export const WORKER_WAITS = "End your turn now. You are run again when there is news.";

const WORKERS_OWN = ["inbox", "claim", "start", "wait"];

export function underWorker<D extends Desk>(tools: Tool<D>[], token: string): Tool<D>[] {
  const closed = isHandoffToken(token) ? [...WORKERS_OWN, "send"] : WORKERS_OWN;
  return tools
    .filter(({ name }) => !closed.includes(name))
    .map((tool) => ({
      ...tool,
      async run(...call) {
        const reply = await tool.run(...call);
        return { ...reply, text: reply.text.replace(/^Next: Call wait.*/m, `Next: ${WORKER_WAITS}`) };
      },
    }));
}
