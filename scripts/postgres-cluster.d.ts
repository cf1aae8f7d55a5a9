export function postgresBinaries(): string | undefined;

export function startCluster(settings?: Record<string, string | number>): Promise<{
  url: string;
  restart(mode?: "fast" | "immediate"): Promise<unknown>;
  stop(): Promise<void>;
}>;
