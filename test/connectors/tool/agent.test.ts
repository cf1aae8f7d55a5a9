import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lacksWall, outputOf } from "../../support/person.ts";
import { AGENTS, giveAgent, lacksAgents, scriptedModel } from "../../support/scripted-model.ts";
import { makeEngineer, makeForge, WITH_PASSPHRASE } from "../../wall/engineer.ts";
import { lacksServers, SERVERS } from "./support.ts";

const pauseFor = (name) => ({ shell: `touch ${name}-asked; until [ -e ${name} ]; do sleep 0.2; done` });

test.skipIf(lacksWall || lacksAgents || lacksServers)(
  "Claude Code reads through a real server, and its writes wait for a person, through a restart",
  async () => {
    const steps = [];
    const model = await scriptedModel(steps);
    const desk = await makeEngineer(await makeForge(), async (person) => {
      person.write({ "notes/plan.txt": "Ship on Friday.\n" });
      person.mount(SERVERS, "servers");
      await giveAgent(person, "claude", model);
    });
    const note = (name) => join(desk.home, "notes", name);
    const edits = [{ oldText: "Friday.", newText: "Friday. Or Monday." }];
    steps.push(
      { shell: `cat ${note("plan.txt")}` },
      { tool: "notes__read_text_file", input: { path: note("plan.txt") } },
      { tool: "notes__edit_file", input: { path: note("plan.txt"), edits } },
      pauseFor("approved"),
      { tool: "wait", input: { key: "notes__edit_file" } },
      { tool: "notes__write_file", input: { path: note("new.txt"), content: "Unwanted" } },
      pauseFor("denied"),
      { tool: "wait", input: { key: "notes__write_file" } },
    );
    await desk.setUp();
    const server = join(desk.home, "servers/node_modules/.bin/mcp-server-filesystem");
    await desk.must(["tool", "add", "notes", "--read", "read_text_file", "--", server, note("")]);

    const run = outputOf(desk.start(["waybill", "run", "--unattended", ...AGENTS.claude.command("Tidy")]));
    await desk.appears("approved-asked");
    await desk.killBroker();
    const { stdout: review, stderr } = await desk.waybill(["approve", "notes__edit_file"]);
    expect(review).toContain('edits[0].newText: "Friday. Or Monday."');
    expect(readFileSync(note("plan.txt"), "utf8")).toBe("Ship on Friday.\n");
    await desk.must(/waybill (approve .*)/.exec(stderr)[1].split(" "), WITH_PASSPHRASE);
    writeFileSync(join(desk.checkout, "approved"), "");
    await desk.appears("denied-asked");
    await desk.must(["deny", "notes__write_file", "--reason", "No new notes"]);
    writeFileSync(join(desk.checkout, "denied"), "");
    expect((await run).code).toBe(0);

    expect(model.faults).toEqual([]);
    const [direct, read, staged, , result, , , denied] = model.results;
    expect(direct).toContain("No such file");
    expect(read).toContain("Ship on Friday.");
    expect(staged).toMatch(/Staged notes__edit_file: waiting for approval/);
    expect(result).toContain("+Ship on Friday. Or Monday.");
    expect(denied).toContain("No new notes");
    expect(readFileSync(note("plan.txt"), "utf8")).toBe("Ship on Friday. Or Monday.\n");
    expect(existsSync(note("new.txt"))).toBe(false);
    const offered = model.requests[0].tools.find(({ name }) => name.endsWith("notes__edit_file"));
    expect(offered.input_schema.required).toEqual(["path", "edits"]);
  },
);
