import { savedWrongly } from "../protocol/line-faults.ts";
import type { Problem } from "./problems.ts";

/** What an `EventCollector` takes. */
interface LineTaker {
  add(text: string, file: string, line: number): void;
  addProblem(problem: Problem): void;
}

const MAX_LINE_LENGTH = 8 * 2 ** 20;

/** Cuts one file's text into lines for a collector. The command and the playground both read through this. */
export class EventText {
  readonly #collector: LineTaker;
  readonly #file: string;
  #line = 1;
  #unfinished = "";
  #hasGivenUp = false;

  constructor(collector: LineTaker, file: string) {
    this.#collector = collector;
    this.#file = file;
  }

  /** Takes the next piece of the text, of any size. False once the rest of the file will be ignored. */
  write(piece: string): boolean {
    for (const [index, part] of piece.split("\n").entries()) {
      if (this.#hasGivenUp) break;
      if (index > 0) this.endLine();
      this.#unfinished += part;
      if (this.#unfinished.length > MAX_LINE_LENGTH) this.#giveUp();
    }
    return !this.#hasGivenUp;
  }

  /** Call it at the end of the file too, whose last line may have no line feed. */
  endLine(): void {
    this.#collector.add(this.#unfinished, this.#file, this.#line++);
    this.#unfinished = "";
  }

  #giveUp(): void {
    const message =
      savedWrongly(this.#unfinished.slice(0, MAX_LINE_LENGTH)) ??
      `it is over ${MAX_LINE_LENGTH / 2 ** 20} MiB long, so the file is read no further`;
    this.#collector.addProblem({ file: this.#file, line: this.#line, message });
    this.#unfinished = "";
    this.#hasGivenUp = true;
  }
}
