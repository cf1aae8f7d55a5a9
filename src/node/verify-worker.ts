import { verifySpan } from "../ledger/verify-span.ts";
import { linesOf } from "./lines.ts";
import { sodiumCrypto } from "./sodium.ts";
import { answerJobs } from "./thread.ts";
import type { VerifyJob } from "./verify-pool.ts";

answerJobs(({ block, terms }: VerifyJob) => verifySpan(linesOf(block), terms, sodiumCrypto));
