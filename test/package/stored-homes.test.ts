import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { FORMAT } from "../../src/store/sql/schema.ts";
import { scratch, waybill } from "../support/cli.ts";
import { git } from "../support/git.ts";
import { serve } from "../support/world.ts";

const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
const formats = readdirSync(FIXTURES).filter((name) => name.startsWith("format-"));

test("today's format has a fixture", () => {
  expect(formats).toContain(`format-${FORMAT}`);
});

test.each(formats)(
  "a home of %s opens whole, its chain verifies, and its work can be finished",
  async (format) => {
    const cwd = scratch();
    cpSync(join(FIXTURES, format), cwd, { recursive: true });
    execFileSync("chmod", ["-R", "go=", cwd]);
    await git(cwd, "clone", "--quiet", "--bare", "upstream.bundle", "upstream.git");
    const settings = join(cwd, "home/waybill.json");
    writeFileSync(settings, readFileSync(settings, "utf8").replace("UPSTREAM", join(cwd, "upstream.git")));
    const { url } = await serve(join(cwd, "home"));
    const env = {
      WAYBILL_URL: url,
      WAYBILL_IDENTITY: "home/identities/owner.json",
      WAYBILL_PASSPHRASE: "fixture",
    };
    const owner = (...args) => waybill([...args, "--json"], { cwd, env });

    const { operations, hold } = (await owner("status")).json;
    expect(hold).toBeUndefined();
    expect(
      Object.fromEntries(operations.map((each) => [each.operation_id, each.waiting_for ?? each.state])),
    ).toEqual({
      landed: "verified",
      summary: "verified",
      staged: "approval:owner",
      asking: "answer:owner",
    });
    expect((await owner("grant", "list")).json.grants).toMatchObject([{ state: "live", paths: ["docs/**"] }]);
    await owner("show", "summary", "--save", "saved");
    expect(readFileSync(join(cwd, "saved/upstream.git/HEAD"), "utf8")).toBe("ref: refs/heads/main\n");

    const { commit } = operations.find(({ staged }) => staged).staged[0].pins;
    expect((await owner("approve", "staged", "--commit", commit)).json.decision).toBe("EXECUTED");
    expect(await git(join(cwd, "upstream.git"), "show", "agent/staged:staged.md")).toBe("staged.md");
    await owner("agent", "revoke", "builder");
    expect((await owner("grant", "list")).json.grants).toMatchObject([{ state: "revoked" }]);
    const input = (await owner("receipts", "export")).stdout;
    expect(
      (await waybill(["receipts", "verify", "-", "--key", "home/broker.pub.json"], { cwd, input })).code,
    ).toBe(0);
  },
);
