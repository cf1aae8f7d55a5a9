// How a browser comes by a session of the console.
import * as z from "zod/mini";
import { endpoint } from "./endpoint.ts";

const upTo = (length: number) => z.string().check(z.minLength(1), z.maxLength(length));
const nothing = z.strictObject({});
/** The answer also sets the session's cookie. */
const signedIn = z.object({ csrf: z.string() });

export const SIGN_IN = {
  /** For this the bearer token is the link's code. */
  withLink: endpoint("POST /v1/console/sign-in", "Spend a link on a session", nothing, signedIn),
  challenge: endpoint(
    "GET /v1/console/challenge",
    "Give anybody a challenge to sign in with; nothing is stored",
    nothing,
    z.object({ challenge: z.string() }),
  ),
  withPasskey: endpoint(
    "POST /v1/console/sign-in/passkey",
    "Spend a challenge that a passkey has signed on a session",
    z.strictObject({
      challenge: upTo(200),
      credential_id: upTo(1400),
      sig: upTo(1024),
      webauthn: z.strictObject({ authenticator_data: upTo(2048), client_data_json: upTo(2048) }),
    }),
    signedIn,
  ),
};

export type PasskeyAnswer = z.infer<typeof SIGN_IN.withPasskey.input>;

const BROWSERS = [
  ["Edge", /Edg(?:A|iOS)?\//],
  ["Firefox", /Firefox\/|FxiOS\//],
  ["Chrome", /Chrome\/|CriOS\//],
  ["Safari", /Safari\//],
] as const;
const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"];

/** Enough for a person to tell their sessions apart, in words that are ours and not the caller's. */
export function deviceOf(userAgent = ""): string {
  const browser = BROWSERS.find(([, mark]) => mark.test(userAgent))?.[0] ?? "A browser";
  const system = SYSTEMS.find((name) => userAgent.includes(name));
  return system ? `${browser} on ${system}` : browser;
}
