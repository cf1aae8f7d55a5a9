/** Something could not run. The message is one line that names the cause and, where there is one, the fix. */
export class WaybillError extends Error {
  override readonly name = "WaybillError";
  readonly code: string;

  constructor(code: string, message: string, options?: { cause: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A request may have been taken, and its answer was lost. It keeps the code of its cause. */
export class OutcomeUnknown extends WaybillError {
  constructor(cause: WaybillError) {
    const advice = "The request may have been taken: see where the work stands before you repeat it";
    super(cause.code, `outcome unknown: ${cause.message.replace(/[.?]?$/, (end) => end || ".")} ${advice}`, {
      cause,
    });
  }
}
