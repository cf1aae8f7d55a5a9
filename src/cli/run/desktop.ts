import { randomUUID } from "node:crypto";
import { desktopFault } from "../../connectors/notify/desktop.ts";
import { followDesktop } from "../../node/desktop.ts";
import { tell } from "./notices.ts";
import type { RunReadiness } from "./standing.ts";

/** Only before a home's first grant, while the key is open anyway. So a channel that was removed stays removed. */
export async function offerDesktop({ home, person }: RunReadiness): Promise<void> {
  const [{ grants }, { channels }] = await Promise.all([
    person.call("grants", {}),
    person.call("channels", {}),
  ]);
  if (grants.length > 0 || channels.length > 0) return;
  followDesktop(home.dir);
  const input = {
    name: "desktop",
    destination: { type: "desktop" as const },
    broker_url: person.url,
    nonce: randomUUID(),
  };
  const answer = desktopFault(home.dir) ? undefined : await person.callSigned("addChannel", input);
  tell(
    answer?.decision === "RECORDED"
      ? "This desktop tells you when something waits for you. For your phone too: waybill notify add ntfy"
      : "To be told on your phone when something waits for you: waybill notify add ntfy",
  );
}
