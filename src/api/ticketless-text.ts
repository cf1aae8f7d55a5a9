// The key of work with no ticket means nothing to a person, so its agent and its branch or tool come first.
import type { Review } from "./review.ts";
import type { OperationView } from "./views.ts";
import { BARRIER } from "./vocabulary.ts";

type Work = Pick<OperationView, "operation_id" | "to" | "ticketless" | "purpose">;

/** Such as "builder's work on origin:feat/hello". Undefined for work that somebody sent, and gave a key. */
export function subjectOf({ to, ticketless, purpose }: Work): string | undefined {
  const subject = ticketless && purpose?.replace(/, with no ticket$/, "").replace(/^A /, "a ");
  return subject ? `${to}'s work on ${subject}` : undefined;
}

export function nameOfWork(work: Work): string {
  const subject = subjectOf(work);
  return subject ? `${subject} (${work.operation_id})` : work.operation_id;
}

/** How the broker opens the purpose in a review. `repositoryIn` reads it. */
export const describeBeginning = (agent: string, address: string | undefined) =>
  `${agent} began this${address ? ` for ${address}` : ""} with no ticket`;

const repositoryIn = ({ brief }: Review) =>
  /^\S+ began this for (.+) with no ticket, /.exec(brief?.purpose ?? "")?.[1];

/** What an agent asks for with no ticket: a short name for it, and a clause. Undefined for other work. */
export function requestIn(review: Review): { name: string; clause: string } | undefined {
  const [first] = review.proposals;
  if (review.from !== BARRIER || !first) return undefined;
  const { description, approval } = first;
  const { remote, branch = approval.action, tag = approval.action, commit = "" } = approval.params;
  const place = repositoryIn(review) ?? remote;
  const wants = (name: string, act: string) => ({ name, clause: `${review.to} wants to ${act}` });
  switch (description.kind) {
    case "push":
      if (/^0+$/.test(commit)) return wants(`the deletion of ${branch}`, `delete ${branch} from ${place}`);
      return wants(branch, `${description.replaced ? "force-push" : "push"} ${branch} to ${place}`);
    case "tag":
      return wants(`the tag ${tag}`, `push the tag ${tag} to ${place}`);
    case "call":
      return wants(description.tool, `call ${description.tool}`);
    case "request":
      return wants(approval.action, `call ${approval.action}`);
    case "pull_request":
      return wants(
        `the pull request from ${description.head}`,
        `open a pull request from ${description.head} in ${description.repository}`,
      );
    case "merge":
      return wants(
        `the merge of pull request ${description.number}`,
        `merge pull request ${description.number} of ${description.repository}`,
      );
    default:
      return wants(approval.action, `make a change${place ? ` at ${place}` : ""}`);
  }
}

/** What a question calls the work under review. */
export function nameInReview(review: Review): string {
  const request = requestIn(review);
  return request ? `${request.name} (${review.key})` : review.key;
}
