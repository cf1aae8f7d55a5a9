import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { FORMAT } from "../../../src/store/sql/schema.ts";
import { scratch, waybill } from "../../support/cli.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { startShop } from "../../support/targets.ts";
import { codesOf, serve } from "../../support/world.ts";

const FIXTURES = fileURLToPath(new URL("../../fixtures", import.meta.url));
const formats = readdirSync(FIXTURES).filter((name) => name.startsWith("format-"));

test("today's format has a fixture", () => {
  expect(formats).toContain(`format-${FORMAT}`);
});

async function openFixture(name, shop) {
  const cwd = scratch();
  cpSync(join(FIXTURES, name), cwd, { recursive: true });
  execFileSync("chmod", ["-R", "go=", cwd]);
  await git(cwd, "clone", "--quiet", "--bare", "upstream.bundle", "upstream.git");
  const settings = join(cwd, "home/waybill.json");
  writeFileSync(
    settings,
    readFileSync(settings, "utf8").replace("UPSTREAM", join(cwd, "upstream.git")).replaceAll("SHOP", shop),
  );
  const { url } = await serve(join(cwd, "home"));
  const as =
    (who) =>
    (...args) => {
      const env = {
        WAYBILL_URL: url,
        WAYBILL_IDENTITY: `home/identities/${who}.json`,
        WAYBILL_PASSPHRASE: "fixture",
      };
      return waybill([...args, "--json"], { cwd, env });
    };
  return { cwd, owner: as("owner"), builder: as("builder") };
}

test.each(formats)(
  "a home of %s opens whole, its chain verifies, and its work can be finished",
  async (format) => {
    const shop = await startShop();
    const { cwd, owner, builder } = await openFixture(format, shop.url);
    // The oldest fixture is from before the first release. It has no request, and its grant is not indexed as usable.
    const isReleased = format !== "format-1";

    const { operations, hold } = (await owner("status")).json;
    expect(hold).toBeUndefined();
    expect(
      Object.fromEntries(operations.map((each) => [each.operation_id, each.waiting_for ?? each.state])),
    ).toEqual({
      landed: "verified",
      summary: "verified",
      staged: "approval:owner",
      asking: "answer:owner",
      ...(isReleased && {
        refund: "uncertain",
        parent: "verified",
        child: "verified",
        approved: expect.stringMatching(/queued|orphaned/),
      }),
    });
    expect((await owner("grant", "list")).json.grants).toMatchObject([{ state: "live", paths: ["docs/**"] }]);
    await owner("show", "summary", "--save", "saved");
    expect(readFileSync(join(cwd, "saved/upstream.git/HEAD"), "utf8")).toBe("ref: refs/heads/main\n");

    const { commit } = operations.find(({ operation_id }) => operation_id === "staged").staged[0].pins;
    expect((await owner("approve", "staged", "--commit", commit)).json.decision).toBe("EXECUTED");
    expect(await git(join(cwd, "upstream.git"), "show", "agent/staged:staged.md")).toBe("staged.md");

    if (isReleased) {
      await owner(
        "send",
        "builder",
        "Notes",
        "--key",
        "notes",
        "--push",
        "origin:agent/notes",
        "--base",
        "main",
        "--paths",
        "docs/**",
      );
      const { checkout } = (await builder("claim", "notes", "--clone", "notes")).json;
      await commitFiles(checkout.dir, { "docs/notes.md": "Under the grant" });
      await git(checkout.dir, "push");
      expect(await git(join(cwd, "upstream.git"), "show", "agent/notes:docs/notes.md")).toBe(
        "Under the grant",
      );

      expect(codesOf(await owner("reconcile", "refund"))).toEqual(["reconcile_needs_finding"]);
      expect((await owner("reconcile", "refund", "--executed")).code).toBe(0);
      await expect
        .poll(async () => (await owner("show", "refund")).json.state, { timeout: 30_000 })
        .toBe("verified");
    }
    await owner("agent", "revoke", "builder");
    expect((await owner("grant", "list")).json.grants).toMatchObject([{ state: "revoked" }]);
    const input = (await owner("receipts", "export")).stdout;
    expect(
      (await waybill(["receipts", "verify", "-", "--key", "home/broker.pub.json"], { cwd, input })).code,
    ).toBe(0);
  },
);

test("what was approved or granted before an upgrade lapses when its remote is pointed elsewhere", async () => {
  const { cwd, owner, builder } = await openFixture("format-1-unknown-outcome", (await startShop()).url);
  const { checkout } = (await builder("claim", "approved", "--clone", "approved")).json;
  cpSync(join(cwd, "upstream.git"), join(cwd, "other.git"), { recursive: true });
  const settings = join(cwd, "home/waybill.json");
  writeFileSync(settings, readFileSync(settings, "utf8").replace("upstream.git", "other.git"));
  await expect
    .poll(async () => (await owner("grant", "list")).json.grants[0].state, { timeout: 30_000 })
    .toBe("unsound");

  await commitFiles(checkout.dir, { "approved/a.md": "For the first repository" });
  expect((await tryGit(checkout.dir, ["push"])).stderr).toContain("staged");
  expect(await git(join(cwd, "other.git"), "branch", "--list", "agent/approved")).toBe("");
});
