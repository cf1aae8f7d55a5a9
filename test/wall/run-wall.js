// Calls the built wall as `waybill run` does. Its one argument is a file with the job, which it also answers in.
import { readFileSync, writeFileSync } from "node:fs";
import { probeWall, runBehindWall } from "../../dist/wall/index.js";

const file = process.argv[2];
const { options, probe, without } = JSON.parse(readFileSync(file, "utf8"));
const answer = { pid: process.pid };
const save = (members) => writeFileSync(`${file}.answer`, JSON.stringify(Object.assign(answer, members)));

/** The same wall less one rule, and less the probes that would notice unless `probed` is set. */
async function runWeakened({ showing = [], writing = [], variables, hosts = [], probed, ...replaced }) {
  const { chooseSite, planWall } = await import("../../dist/wall/plan.js");
  const { Wall } = await import("../../dist/wall/raise.js");
  const site = chooseSite(options);
  const { plan } = await planWall(options, site);
  const isAmong = (paths) => (path) => paths.some((folder) => path.startsWith(folder));
  plan.hidden = plan.hidden.filter((path) => !isAmong(showing)(path));
  plan.readable.push(...showing);
  plan.readOnly = plan.readOnly.filter((path) => !isAmong(writing)(path));
  plan.writable.push(...writing);
  plan.hosts.push(...hosts);
  if (variables) plan.variables = { ...process.env, ...plan.variables };
  plan.socketFilter = replaced.socketFilter ?? plan.socketFilter;
  plan.programs.bwrap = replaced.bwrap ?? plan.programs.bwrap;
  // With no mounts of its own, the wall would put these in the real /tmp.
  if (replaced.bwrap) Object.assign(plan, { scripts: {}, files: {}, links: {}, readOnly: [] });
  if (!probed) plan.probes = { secrets: [], readOnly: [], decoys: [], forges: [] };
  const wall = new Wall(site.programs, { hasCommand: true });
  return wall.raise(plan).finally(() => wall.takeDown());
}

try {
  if (probe) save({ findings: await probeWall(options) });
  else if (without) save(await runWeakened(without));
  else save(await runBehindWall({ ...options, onStart: (start) => save({ start }) }));
  process.exitCode = answer.exitCode;
} catch (error) {
  save({ error: { code: error.code, message: error.message } });
  process.exitCode = 1;
}
