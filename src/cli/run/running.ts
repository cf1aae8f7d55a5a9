// Each `waybill serve` leaves a note in its home, by which other commands find it and `waybill stop` ends it.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

export interface RunningBroker {
  pid: number;
  started: string;
  /** A copy of the home holds the note too, and this broker is not the copy's. */
  home: string;
  url: string;
}

const notesIn = (home: string) => join(home, "running");

/** Tells a process from a later one with its id. Undefined once it has ended, and on any system but Linux. */
export function startOf(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state, ...later] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return state === "Z" ? undefined : `${boot} ${later[18]}`;
  } catch {
    return undefined;
  }
}

export const isRunning = ({ pid, started }: RunningBroker) => startOf(pid) === started;

export function runningBrokers(home: string): RunningBroker[] {
  const folder = notesIn(home);
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith(".json"))
    .flatMap((name): RunningBroker[] => {
      try {
        return [JSON.parse(readFileSync(join(folder, name), "utf8"))];
      } catch {
        // Cleared away just now, or cut short by a power failure.
        return [];
      }
    })
    .filter((broker) => broker.home === realpathSync(home) && isRunning(broker));
}

/** Says that this process serves the home, and clears away the notes of those that have ended. */
export function announce(home: string, url: string): void {
  const { pid } = process;
  const started = startOf(pid);
  if (started === undefined) return;
  const folder = notesIn(home);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(folder))
    if (!startOf(Number.parseInt(name, 10))) rmSync(join(folder, name), { force: true });
  const note: RunningBroker = { pid, started, home: realpathSync(home), url };
  const file = join(folder, `${pid}.json`);
  writeFileSync(`${file}.tmp`, JSON.stringify(note));
  renameSync(`${file}.tmp`, file);
}
