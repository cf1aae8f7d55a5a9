import type { AlertRound, Destination } from "../../api/notify.ts";

/** One way to tell one person. The chain is its outbox, so it keeps no messages. */
export interface Channel {
  person: string;
  /** The registry version since which that person has been listed. Whoever gets the name later is somebody else. */
  enrolled: number | undefined;
  name: string;
  destination: Destination;
  brokerUrl: string;
  /** The receipt that added it. */
  receipt: number;
  /** The last receipt that each round is done with. */
  told: Record<AlertRound, number>;
  /** One broker at a time sends. */
  lease?: { holder: string; until: number; clockSteps: number } | undefined;
  lastSentAt?: number | undefined;
  /** Its latest message was not taken. */
  failing?: { cause: string; tries: number; at: number; pauseMs: number } | undefined;
}

export const channelId = (person: string, name: string) => JSON.stringify(["channel", person, name]);
