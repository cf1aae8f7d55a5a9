import { formatJson } from "../protocol/canonical.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";

function partText(part: unknown): string {
  if (!isObject(part)) return formatJson(part);
  const { type, text, data, resource, mimeType } = part;
  if (typeof text === "string") return text;
  if (isObject(resource) && typeof resource.text === "string") return `${resource.uri}:\n${resource.text}`;
  const isBinary = typeof data === "string" || isObject(resource);
  return isBinary
    ? `[${mimeType ?? type}, which is not text; the command line prints it with --json]`
    : formatJson(part);
}

/** What a tool gave, as the text that it wrote. Undefined for an output that is not in MCP's form. */
export function toolOutputText({ content, structuredContent }: JsonObject): string | undefined {
  if (!Array.isArray(content)) return undefined;
  const parts =
    content.length === 0 && structuredContent ? [formatJson(structuredContent)] : content.map(partText);
  return parts.map((text) => text.replace(/\n$/, "")).join("\n");
}
