import * as z from "zod/mini";

/** A passkey belongs to a name, and browsers make none for an address. */
export const isAddress = (hostname: string) => /^\[|^[\d.]+$/.test(hostname);

function canHoldPasskeys(given: string): boolean {
  if (!URL.canParse(given)) return false;
  const { href, origin, protocol, hostname } = new URL(given);
  const isSecure = protocol === "https:" || (protocol === "http:" && hostname === "localhost");
  return isSecure && href === `${origin}/` && !isAddress(hostname);
}

export const publicUrlSchema = z
  .string()
  .check(
    z.maxLength(256),
    z.refine(
      canHoldPasskeys,
      "expected https://NAME or http://localhost, with a port at most, since passkeys work nowhere else",
    ),
  );

/** The console at `public_url` if that is set, and otherwise at the broker's own address. */
export function consoleUrl(brokerUrl: string, publicUrl?: string): URL {
  if (publicUrl) return new URL(publicUrl);
  const page = new URL(`${brokerUrl}/`);
  if (["127.0.0.1", "[::1]"].includes(page.hostname)) page.hostname = "localhost";
  return page;
}

export const reviewUrl = (brokerUrl: string, key: string, publicUrl?: string) =>
  `${consoleUrl(brokerUrl, publicUrl).href}#/review?${new URLSearchParams({ key })}`;
