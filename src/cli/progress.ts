const QUIET_MS = 500;
const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/**
 * Runs `work`, showing what it last reported on one line of stderr, which is wiped at the end.
 * Only a terminal sees it, and only once the work has taken a while. The text must be `printable`.
 */
export async function withProgress<T>(work: (report: (text: string) => void) => Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb") return work(() => {});
  let nextDraw = performance.now() + QUIET_MS;
  let isDrawn = false;
  try {
    return await work((text) => {
      if (performance.now() < nextDraw) return;
      nextDraw = performance.now() + REDRAW_MS;
      isDrawn = true;
      stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1));
    });
  } finally {
    if (isDrawn) stderr.write(CLEAR_LINE);
  }
}
