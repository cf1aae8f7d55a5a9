// Content that comes before the proposal that needs it. It waits in the ledger, where any broker finds it.
import type { Parcel } from "../../connectors/connector.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { dropAhead, keepChunkAhead } from "../../decide/core/sent-ahead.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { MINUTE } from "../../protocol/time.ts";
import type { IndexEntry } from "../../store/types.ts";
import type { Broker } from "../context.ts";
import { readPayload } from "./payloads.ts";

const CHUNK_BYTES = 2 ** 20;
/** Each upload under way holds a chunk in memory. */
const LANES = [1, 2, 3, 4, 5, 6, 7, 8];
/** With less than this to live, a parcel is asked for again. */
const TIME_TO_PROPOSE_MS = 30 * MINUTE;
const PAGE = 1000;

const shelfOf = ({ crypto }: Broker, agent: string, place: string) =>
  `ahead-${crypto.sha256(canonical([agent, place])).slice(0, 32)}`;

const idOf = (broker: Broker, agent: string, { place, sha256, size }: Parcel) =>
  `${shelfOf(broker, agent, place)}-${sha256}-${size}`;

const sizeIn = (id: string) => Number(id.slice(id.lastIndexOf("-") + 1));

/** Undefined unless all of it has come from this agent, and it will be there for `forMs` more. */
export async function openParcel(broker: Broker, agent: string, parcel: Parcel, forMs = 0) {
  const { ledger } = broker;
  const id = idOf(broker, agent, parcel);
  const upload = await ledger.get("upload", id);
  const chunks = Math.ceil(parcel.size / CHUNK_BYTES);
  if (upload?.chunks !== chunks || upload.expiresAt <= ledger.now() + forMs) return undefined;
  return readPayload(ledger, { id, chunks, bytes: parcel.size });
}

/** What one agent has sent ahead to one place, oldest first. */
interface Shelf {
  ids: Set<string>;
  bytes: number;
}

/** Takes parcels in. An agent has room at each place for one proposal's worth, and its oldest make way. */
export class Parcels {
  readonly #broker: Broker;
  readonly #shelves = new Map<string, Promise<Shelf>>();

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  async has(agent: string, parcel: Parcel): Promise<boolean> {
    if (!(await openParcel(this.#broker, agent, parcel, TIME_TO_PROPOSE_MS))) return false;
    // It is wanted for the coming proposal, so it is the last to make way.
    const [{ ids }, id] = [await this.#shelf(agent, parcel), idOf(this.#broker, agent, parcel)];
    if (ids.delete(id)) ids.add(id);
    return true;
  }

  /** `content` must fail before its last byte if it is not the parcel's. */
  keep(
    agent: string,
    parcel: Parcel,
    content: AsyncIterable<Uint8Array>,
    room: { bytes: number; count: number },
  ): Promise<void> {
    const { turns, ledger } = this.#broker;
    const id = idOf(this.#broker, agent, parcel);
    const lanes = LANES.map((lane) => `\0ahead ${lane} ${agent}`);
    const lane = lanes.find((each) => !turns.isBusy(each)) ?? lanes[parcel.size % lanes.length] ?? agent;
    return turns.take(lane, async () => {
      const shelf = await this.#shelf(agent, parcel);
      if (!shelf.ids.delete(id)) shelf.bytes += parcel.size;
      for (const oldest of shelf.ids.add(id)) {
        if (oldest === id || (shelf.bytes <= room.bytes && shelf.ids.size <= room.count)) break;
        shelf.ids.delete(oldest);
        shelf.bytes -= sizeIn(oldest);
        await ledger.submit(dropAhead, { id: oldest });
      }
      let index = 0;
      for await (const bytes of inChunks(content)) {
        if (!shelf.ids.has(id) || !(await ledger.submit(keepChunkAhead, { id, index: index++, bytes })))
          throw new WaybillError("request_too_large", "the uploads under way are together over the limit");
      }
    });
  }

  #shelf(agent: string, { place }: Parcel): Promise<Shelf> {
    const name = shelfOf(this.#broker, agent, place);
    const shelf = this.#shelves.get(name) ?? this.#load(name);
    this.#shelves.set(name, shelf);
    shelf.catch(() => this.#shelves.delete(name));
    return shelf;
  }

  async #load(name: string): Promise<Shelf> {
    const ids = new Set<string>();
    let page: IndexEntry[] = [];
    do {
      page = await this.#broker.ledger.scan(INDEX.uploads, { limit: PAGE, after: page.at(-1) });
      for (const { key } of page) if (key.startsWith(name)) ids.add(key);
    } while (page.length === PAGE);
    return { ids, bytes: [...ids].reduce((sum, id) => sum + sizeIn(id), 0) };
  }
}

/** Every chunk but the last is full, so that their number tells whether all have come. */
async function* inChunks(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of source) {
    pieces.push(piece);
    for (bytes += piece.length; bytes >= CHUNK_BYTES; bytes -= CHUNK_BYTES) {
      const all = Buffer.concat(pieces);
      pieces = [all.subarray(CHUNK_BYTES)];
      yield all.subarray(0, CHUNK_BYTES);
    }
  }
  if (bytes > 0) yield Buffer.concat(pieces);
}
