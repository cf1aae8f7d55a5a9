export { explain, REASONS } from "./protocol/reasons.ts";
