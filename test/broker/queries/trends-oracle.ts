// Every figure of Trends, worked out the slow way from an exported chain. It imports nothing of the product, and reads
// no `latency` or `waited_ms`: each time comes from the times of two receipts.
const TROUBLE = ["uncertain", "failed_outcome", "stuck", "orphaned"];

const at = (receipt) => Date.parse(receipt.time);
const has = (receipt, ...names) => receipt.events?.some(({ event }) => names.includes(event));

function spread(times) {
  const least = (share) =>
    Math.min(
      ...times.filter((time) => times.filter((other) => other <= time).length * 100 >= share * times.length),
    );
  return times.length === 0 ? null : { count: times.length, median: least(50), p95: least(95) };
}

/** The local day of a time, or its local hour with the offset from UTC. */
export function namer(timeZone, unit) {
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  return (time) => {
    const wall = format.format(time);
    const offset = Math.round((Date.parse(`${wall.replace(" ", "T")}Z`) - time) / 60_000);
    return unit === "day" ? wall.slice(0, 10) : `${wall.slice(0, 13)} ${offset}`;
  };
}

export function decisionsIn(own, people) {
  let count = 0;
  const waiting = new Set();
  for (const { kind, decision, of, effect, reasons, events = [] } of own) {
    if (decision === "asked" && people.includes(of)) count++;
    if (decision === "escalated") count++;
    if (kind === "complete" && people.some((name) => events.at(-1)?.reason === `review:${name}`)) count++;
    if (decision === "staged" && reasons.some(({ code }) => code === "approval_missing")) {
      if (waiting.size === 0) count++;
      waiting.add(effect.action);
    }
    if (decision === "executed") waiting.delete(effect.action);
    if (decision === "sent_back") waiting.clear();
  }
  return count;
}

export function figuresOf(receipts, from, nameOf, people) {
  const byKey = new Map();
  for (const receipt of receipts.filter(({ handoff }) => handoff)) {
    const key = receipt.handoff.idempotency_key;
    byKey.set(key, [...(byKey.get(key) ?? []), receipt]);
  }
  const periods = {};
  const times = { accept: [], approve: [], verify: [] };
  const asked = [];
  for (const own of byKey.values()) {
    const recent = own.filter((receipt) => at(receipt) >= from);
    const changes = recent.filter(({ status }) => status);
    const latest = {
      verified: changes.findLast(({ status }) => status.state === "verified"),
      closed: changes.findLast(({ status }) => status.state === "closed"),
      troubled: changes.findLast(
        ({ status }) => TROUBLE.includes(status.state) && !TROUBLE.includes(status.was),
      ),
    };
    for (const [outcome, receipt] of Object.entries(latest).filter(([, receipt]) => receipt)) {
      const name = nameOf(at(receipt));
      periods[name] ??= { verified: 0, troubled: 0, closed: 0 };
      periods[name][outcome]++;
    }
    const end = Math.max(latest.verified?.seq ?? 0, latest.closed?.seq ?? 0);
    if (end > 0)
      asked.push(
        decisionsIn(
          own.filter(({ seq }) => seq <= end),
          people,
        ),
      );

    for (const receipt of recent) {
      const measure = (step, isStart) => {
        const start = own.findLast((other) => other.seq <= receipt.seq && isStart(other));
        if (start) times[step].push(at(receipt) - at(start));
      };
      if (has(receipt, "accepted") && !own[0].signed_with)
        measure("accept", (other) => has(other, "delegated"));
      if (has(receipt, "outcome_verified", "outcome_failed"))
        measure("verify", (other) => has(other, "completed"));
      if (receipt.decision === "approval_accepted")
        measure(
          "approve",
          ({ decision, actor, effect }) =>
            decision === "staged" && actor !== "waybill" && effect.action === receipt.approval.action,
        );
    }
  }
  const refusals = {};
  for (const { decision, reasons } of receipts.filter((receipt) => at(receipt) >= from)) {
    if (decision !== "denied" && decision !== "sent_back") continue;
    for (const code of new Set(reasons.map(({ code }) => code.split(":")[0])))
      refusals[code] = (refusals[code] ?? 0) + 1;
  }
  return {
    periods,
    refusals,
    times: { accept: spread(times.accept), approve: spread(times.approve), verify: spread(times.verify) },
    decisions: {
      tasks: asked.length,
      asked: asked.reduce((sum, count) => sum + count, 0),
      none: asked.filter((count) => count === 0).length,
      one: asked.filter((count) => count === 1).length,
      more: asked.filter((count) => count > 1).length,
    },
  };
}
