import type { Connector } from "../connector.ts";
import { commentConnector } from "./comment.ts";
import { editConnector } from "./edit.ts";
import { mergeConnector } from "./merge.ts";
import { pullRequestConnector } from "./pull-request.ts";
import { watchPullRequests } from "./watch.ts";
import type { ForgeRemotes } from "./writing.ts";

/** They share one watch, and so one budget. */
export function forgeConnectors(remotes: ForgeRemotes): Connector[] {
  const following = watchPullRequests(remotes);
  const makers = [pullRequestConnector, editConnector, mergeConnector, commentConnector];
  return makers.map((make) => ({ ...make(remotes), following }));
}
