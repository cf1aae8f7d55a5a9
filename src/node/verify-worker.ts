import { answerJobs } from "./thread.ts";
import { verifyBlock } from "./verify-block.ts";
import type { VerifyJob } from "./verify-pool.ts";

answerJobs(({ block, terms }: VerifyJob) => verifyBlock(block, terms));
