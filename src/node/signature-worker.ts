import type { SignedText } from "../protocol/crypto.ts";
import { verifyEd25519 } from "./sodium.ts";
import { answerJobs } from "./thread.ts";

answerJobs((signed: SignedText) => verifyEd25519(...signed));
