/** WAYBILL_FUZZ=100 runs each property a hundred times as often, and WAYBILL_SEED on other inputs. */
export function runs(count) {
  return {
    numRuns: count * Number(process.env.WAYBILL_FUZZ ?? 1),
    seed: Number(process.env.WAYBILL_SEED ?? 1),
  };
}
