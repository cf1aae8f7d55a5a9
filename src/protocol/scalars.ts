import * as z from "zod/mini";
import { parseDuration } from "./time.ts";

export const durationSchema = z
  .string()
  .check(z.refine((text) => Boolean(parseDuration(text)), "expected a duration such as 90s, 15m or 2h"));

export const sha256Schema = z
  .string()
  .check(z.regex(/^[0-9a-f]{64}$/, "expected 64 lowercase hexadecimal digits"));

/** An operation's key stands in URLs, where a segment of dots would be resolved away. */
export const keySchema = z
  .string()
  .check(
    z.regex(/^(?!\.\.?$)[^\p{Cc}]{1,200}$/u, "expected 1 to 200 characters, with no control characters"),
  );

/** Of an agent, a person or a remote. It is also a file's name. */
export const nameSchema = z
  .string()
  .check(z.regex(/^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,63}$/u, "expected up to 64 letters, digits and _ . @ -"));

export const traceparentSchema = z.string().check(z.regex(/^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/));
