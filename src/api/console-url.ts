/** The console of a broker. A passkey belongs to a name, and browsers make none for an address. */
export function consoleUrl(brokerUrl: string): URL {
  const page = new URL(`${brokerUrl}/`);
  if (["127.0.0.1", "[::1]"].includes(page.hostname)) page.hostname = "localhost";
  return page;
}

export const reviewUrl = (brokerUrl: string, key: string) =>
  `${consoleUrl(brokerUrl).href}#/review?${new URLSearchParams({ key })}`;
