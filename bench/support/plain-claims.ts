import { Pool } from "undici";

/** Claims as plain requests, with no retry. The client shares the broker's cores, so it is a lean one. */
export function plainClaims(url: string, token: string, connections: number) {
  const pool = new Pool(url, { connections });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return {
    async claim(key: string, claim_token: string): Promise<object> {
      const [path, body] = [`/v1/operations/${key}/claim`, JSON.stringify({ claim_token })];
      const response = await pool.request({ method: "POST", path, headers, body });
      return (await response.body.json()) as object;
    },
    close: () => pool.destroy(),
  };
}
