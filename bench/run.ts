// `waybill run` needs a second OS user, so this suite needs root on Linux. It makes a user, and removes it again.
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BARE_NODE, commandCase, compareWith, prepared } from "./cases.ts";
import type { Suite } from "./frame.ts";
import { run } from "./processes.ts";

export const suite: Suite = {
  onlyWhenNamed: true,
  ignoresStore: true,
  async run(bench) {
    // No other user can enter the suite's own folders.
    const [user, home] = [`waybill-bench-${process.pid}`, mkdtempSync(join(tmpdir(), "waybill-bench-"))];
    bench.defer(() => rmSync(home, { recursive: true }));
    chmodSync(home, 0o755);
    await run("/usr/sbin/useradd", ["--system", "--no-create-home", "--home-dir", home, user]);
    bench.defer(() => run("/usr/sbin/userdel", [user]));

    const [command, says] = [["--", "id", "-un"], new RegExp(`^${user}$`, "m")];
    const sudo = prepared(1, async () => () => run("sudo", ["-H", "-u", user, ...command], { says }));
    await compareWith(
      bench,
      BARE_NODE,
      {
        "sudo alone": { lap: sudo },
        "waybill run": commandCase(() => ({ args: ["run", "--user", user, ...command], says })),
      },
      bench.upTo(15),
    );
  },
};
