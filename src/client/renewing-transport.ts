import type { IncomingMessage } from "node:http";
import { WaybillError } from "../protocol/errors.ts";
import type { JsonObject } from "../protocol/values.ts";
import { type Exchange, Transport } from "./transport.ts";

export const isUnauthorized = (error: unknown) =>
  error instanceof WaybillError && error.code === "unauthorized";

/** Gives a token in place of the one that this transport was refused with, or undefined if there is none to be had. */
type Renew = (refused: Transport) => Promise<string | undefined>;

/** Sends a request once more if the broker did not know its token, and a new one can be had. */
export class RenewingTransport extends Transport {
  readonly #renew: Renew;
  #current: Transport;
  #renewing: Promise<void> | undefined;

  constructor(url: string, token: string, renew: Renew) {
    super(url, token);
    this.#current = new Transport(url, token);
    this.#renew = renew;
  }

  override json(exchange: Exchange): Promise<JsonObject> {
    return this.#withToken((transport) => transport.json(exchange));
  }

  override stream(exchange: Exchange): Promise<IncomingMessage> {
    return this.#withToken((transport) => transport.stream(exchange));
  }

  async #withToken<T>(send: (transport: Transport) => Promise<T>): Promise<T> {
    const tried = this.#current;
    try {
      return await send(tried);
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      // Requests that are refused together share one renewal, and one question for a passphrase.
      if (this.#current === tried) this.#renewing ??= this.#replace(tried);
      await this.#renewing;
      if (this.#current === tried) throw error;
      return send(this.#current);
    }
  }

  async #replace(refused: Transport): Promise<void> {
    try {
      const token = await this.#renew(refused);
      if (token !== undefined) this.#current = new Transport(this.url, token);
    } finally {
      this.#renewing = undefined;
    }
  }
}
