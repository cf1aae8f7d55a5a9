import { homedir } from "node:os";
import { join } from "node:path";

/** Where this user's commands and brokers keep what must outlast them. */
export const stateFolder = () =>
  join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "waybill");
