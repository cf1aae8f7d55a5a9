// For an agent that `waybill run` starts, the doctor judges from inside the wall.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { Home } from "../../broker/home/home.ts";
import { DEFAULT_PORT } from "../../broker/home/settings.ts";
import { call } from "../../client/client.ts";
import { Transport } from "../../client/transport.ts";
import { readJson } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { locateCheckout } from "../../wall/checkout.ts";
import { findCheckout, probeWall } from "../../wall/index.ts";
import { wakeBroker } from "../run/background.ts";
import { originNoteIn, wallSiteFor } from "../run/places.ts";
import { runningBrokers } from "../run/running.ts";
import { checkCredentials } from "./credentials.ts";
import { findingsOn, type ProbeResult } from "./findings.ts";
import { checkPeople } from "./person.ts";
import { PATIENCE_MS } from "./probes.ts";

async function checkToken(): Promise<ProbeResult> {
  const { closed, unchecked } = findingsOn("identity");
  const { WAYBILL_URL = "", WAYBILL_TOKEN = "" } = process.env;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const { name, role } = await call(new Transport(WAYBILL_URL, WAYBILL_TOKEN), "whoami", {}, { signal });
    if (role === "agent") return closed(`the broker at ${WAYBILL_URL} knows this run as the agent ${name}`);
    return findingsOn("identity").open(`this run acts as ${name}, a person`, "Rotate that person's token.");
  } catch (error) {
    return unchecked(messageOf(error), "Start the agent again with waybill run.");
  }
}

/** What the wall's probes found when it was raised, and what has come in with the variables. */
async function fromInside(findingsFile: string): Promise<ProbeResult[]> {
  const atStart = readJson(findingsFile, "the wall's findings") as unknown as ProbeResult[];
  return [...atStart, ...checkPeople([]), ...(await checkCredentials()), await checkToken()];
}

async function fromOutside(dir: string, checkout: string): Promise<ProbeResult[]> {
  const { settings } = new Home(dir);
  try {
    wakeBroker(settings.broker);
    const url = runningBrokers(dir)[0]?.url ?? `http://127.0.0.1:${settings.port ?? DEFAULT_PORT}`;
    // Nothing is run, so no token is needed.
    const broker = { url, gitUrl: url, token: "", originUrls: [] };
    return await probeWall({ ...wallSiteFor(dir, checkout), broker });
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    return [
      findingsOn("wall").unchecked(error.message, "Until that is mended, waybill run starts nothing here."),
    ];
  }
}

/** Undefined unless this is inside a wall, or in a checkout that `waybill run` has used with this home. */
export function checkWall(home: string): Promise<ProbeResult[]> | undefined {
  if (process.env.WAYBILL_WALL) return fromInside(process.env.WAYBILL_WALL);
  const checkout = existsSync(dirname(originNoteIn(home, ""))) ? findCheckout(process.cwd()) : undefined;
  const isKnown = checkout && existsSync(originNoteIn(home, locateCheckout(checkout).common));
  return isKnown ? fromOutside(home, checkout) : undefined;
}
