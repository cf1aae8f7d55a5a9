// An agent's session waits for `mcp` to start, so it has a bundle of its own, with the SDK inside.
import { spec } from "../commands/mcp.ts";
import { runProgram } from "../program.ts";

runProgram([["mcp", spec]]);
