import { ADMIN } from "../../src/api/admin.ts";
import { CONSOLE, CSRF_HEADER, type OPEN_TO_SESSIONS } from "../../src/api/console.ts";
import { EFFECTS } from "../../src/api/effects.ts";
import type { Endpoint } from "../../src/api/endpoint.ts";
import { type PasskeyAnswer, SIGN_IN } from "../../src/api/sign-in.ts";
import { WORK } from "../../src/api/work.ts";
import { WaybillError } from "../../src/protocol/errors.ts";

const CALLS = { ...WORK, ...EFFECTS, ...ADMIN, ...CONSOLE };
const CSRF_ITEM = "waybill.csrf";

export type Call = (typeof OPEN_TO_SESSIONS)[number] | keyof typeof CONSOLE;
export type Input<N extends Call> = (typeof CALLS)[N] extends Endpoint<infer I> ? I : never;
export type Output<N extends Call> = (typeof CALLS)[N] extends Endpoint<unknown, infer O> ? O : never;

/** Gives an answer, which may be a refusal with its reasons. Throws if the request could not run. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { [CSRF_HEADER]: localStorage.getItem(CSRF_ITEM) ?? "", ...init.headers };
  const response = await fetch(`.${path}`, { ...init, headers }).catch(() => {
    throw new WaybillError(
      "broker_unreachable",
      "there is no answer from the broker; is waybill serve running?",
    );
  });
  if (response.ok) return response;
  const body = await response
    .clone()
    .json()
    .catch(() => undefined);
  if (body?.decision === "REJECT") return response;
  throw new WaybillError(
    body?.error?.code ?? "broker_unreachable",
    body?.error?.message ?? `the server answered ${response.status}, and not as a broker does`,
  );
}

export function searchOf(members: object): URLSearchParams {
  const given = Object.entries(members).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(given);
}

export async function call<N extends Call>(name: N, input: Input<N>): Promise<Output<N>> {
  const { method, path: template } = CALLS[name];
  const members: Record<string, unknown> = { ...(input as object) };
  const path = template.replace(/:(\w+)/g, (_, member: string) => {
    const value = encodeURIComponent(String(members[member]));
    members[member] = undefined;
    return value;
  });
  const response = await (method === "GET"
    ? request(`${path}?${searchOf(members)}`)
    : request(path, {
        method,
        headers: { "content-type": "application/json" },
        body: JSON.stringify(members),
      }));
  return response.json();
}

async function signIn(path: string, init: RequestInit): Promise<void> {
  const response = await request(path, { method: "POST", ...init });
  localStorage.setItem(CSRF_ITEM, (await response.json()).csrf);
}

export const spendLink = (code: string) =>
  signIn(SIGN_IN.withLink.path, { headers: { authorization: `Bearer ${code}` } });

export const askForChallenge = async (): Promise<string> =>
  (await (await request(SIGN_IN.challenge.path)).json()).challenge;

export const spendChallenge = (answer: PasskeyAnswer) =>
  signIn(SIGN_IN.withPasskey.path, {
    headers: { "content-type": "application/json" },
    body: JSON.stringify(answer),
  });

export const isSignedOut = (error: unknown) => error instanceof WaybillError && error.code === "unauthorized";

/** Hands the bytes to the browser as a download, and never as a page. */
export function save(name: string, content: BlobPart): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
