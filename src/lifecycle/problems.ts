/** A line that could not be read, or that spells a name in a second way. */
export interface Problem {
  file: string;
  line: number;
  message: string;
}

export interface ProblemRun extends Problem {
  lastLine: number;
}

/** Neighbouring lines with one cause as one entry, since a file that was saved wrongly has it on every line. */
export function runsOf(problems: readonly Problem[]): ProblemRun[] {
  const runs: ProblemRun[] = [];
  for (const problem of problems) {
    const run = runs.at(-1);
    const goesOn = run?.file === problem.file && run.message === problem.message;
    if (goesOn && run.lastLine + 1 === problem.line) run.lastLine = problem.line;
    else runs.push({ ...problem, lastLine: problem.line });
  }
  return runs;
}

export function problemsHeading({ length }: readonly Problem[]): string {
  return `${length === 1 ? "1 line has a problem" : `${length} lines have problems`}, so these states may be wrong`;
}
