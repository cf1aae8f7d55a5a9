// Runs a command in a person's network namespace, with each of the test's servers on its usual port.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { constants } from "node:os";

const [sockets, program, ...args] = process.argv.slice(2);
for (const [port, path] of Object.entries(JSON.parse(sockets))) {
  const server = createServer({ allowHalfOpen: true }, (caller) => {
    const onward = connect({ path, allowHalfOpen: true }).on("error", () => caller.destroy());
    caller.on("error", () => onward.destroy());
    caller.pipe(onward).pipe(caller);
  });
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
}
const [code, signal] = await once(spawn(program, args, { stdio: "inherit" }), "exit");
process.exit(code ?? 128 + constants.signals[signal]);
