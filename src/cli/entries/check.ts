// A pipeline runs `check` once for each packet, so it has a bundle of its own, with only the code that it uses.
import { spec } from "../commands/check.ts";
import { runProgram } from "../program.ts";

runProgram([["check", spec]]);
