import type { StoredFile } from "../api/views.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Broker } from "./context.ts";
import { limitsOf } from "./settings.ts";

export type Attachment = StoredFile & { content: Uint8Array };

/** Files as a request carries them, decoded, hashed and held to the limit. */
export function readAttachments(
  broker: Broker,
  files: readonly { path: string; base64: string }[] = [],
): Attachment[] {
  if (files.length === 0) return [];
  const attachments = files.map(({ path, base64 }) => {
    const content = Buffer.from(base64, "base64");
    return { path, content, bytes: content.length, sha256: broker.crypto.sha256(content) };
  });
  const { attachmentBytes } = limitsOf(broker.home.settings);
  if (attachments.reduce((sum, { bytes }) => sum + bytes, 0) > attachmentBytes) {
    throw new WaybillError(
      "request_too_large",
      `the files are over the limit of ${attachmentBytes} bytes (limits.attachment_bytes)`,
    );
  }
  const repeated = attachments.find(
    ({ path }, index) => attachments.findIndex((other) => other.path === path) !== index,
  );
  if (repeated) throw new WaybillError("request_malformed", `two files are called ${repeated.path}`);
  return attachments;
}
