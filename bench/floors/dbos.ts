// The peer on PostgreSQL, in a process of its own: its async context would slow every promise of ours.
// It answers each list of keys with a lap. With no Conductor key and no OTLP, it reaches only its database.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { timeEach } from "../support/measure.ts";

const oneStep = (key: string) => DBOS.runStep(async () => key, { name: "step" });
const workflow = DBOS.registerWorkflow(oneStep, { name: "claim" });
DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.argv[2], enableOTLP: false, logLevel: "error" });
await DBOS.launch();

process.on("message", async ({ keys, inFlight }: { keys: string[]; inFlight: number }) => {
  process.send?.(await timeEach(keys, (key) => DBOS.withNextWorkflowID(key, () => workflow(key)), inFlight));
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
