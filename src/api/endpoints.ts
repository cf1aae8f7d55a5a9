import { ACCOUNTS } from "./accounts.ts";
import { ADMIN, ENROLMENT } from "./admin.ts";
import { CALLS } from "./calls.ts";
import { EFFECTS } from "./effects.ts";
import type { Endpoint } from "./endpoint.ts";
import { FORGE } from "./forge.ts";
import { NOTIFY } from "./notify.ts";
import { RUNS } from "./runs.ts";
import { WORK } from "./work.ts";

/** The HTTP API. The server's routes and the client's calls both come from this table. */
export const ENDPOINTS = {
  ...WORK,
  ...ACCOUNTS,
  ...EFFECTS,
  ...CALLS,
  ...FORGE,
  ...RUNS,
  ...NOTIFY,
  ...ADMIN,
  ...ENROLMENT,
};

export type EndpointName = keyof typeof ENDPOINTS;

export type InputOf<N extends EndpointName> =
  (typeof ENDPOINTS)[N] extends Endpoint<infer Input> ? Input : never;

export type OutputOf<N extends EndpointName> =
  (typeof ENDPOINTS)[N] extends Endpoint<unknown, infer Output> ? Output : never;
