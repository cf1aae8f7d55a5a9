/**
 * Gives a function that says whether a deadline, in epoch milliseconds, has passed. It asks both clocks:
 * the wall clock can be set back, and the monotonic one stands still while the host sleeps.
 */
export function watchDeadline(deadline: number): () => boolean {
  const end = performance.now() + deadline - Date.now();
  return () => Date.now() > deadline || performance.now() > end;
}
