import { useEffect, useState } from "react";
import { CHECKS } from "../../../src/checker/examine.ts";
import type { Holding } from "../../../src/embedded/rules.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { memoryStore } from "../../../src/store/memory.ts";
import { sequence } from "../../../src/store/sequencer.ts";
import { Code, counted, sentence } from "../../shared/text.tsx";
import { type Checked, check, complete, type Papers, release, signedAgain } from "../engine/desk.ts";
import { examplePacket, REGISTRY, WORKSPACE } from "../engine/examples.ts";
import { Action, Choices } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";
import { Reasons } from "../parts/reasons.tsx";
import { PRESETS, QUESTIONS } from "./presets.ts";

const PACKET_FILE = "packet.json";
const REGISTRY_FILE = "registry.json";

const textsOf = (example: string): Record<string, string> => ({
  [PACKET_FILE]: examplePacket(example),
  [REGISTRY_FILE]: REGISTRY,
  ...WORKSPACE,
});

function papersIn({
  [PACKET_FILE]: packet = "",
  [REGISTRY_FILE]: registry,
  ...files
}: Record<string, string>): Papers {
  return { packet, registry, files };
}

const emptyLedger = () => sequence(memoryStore());

export function ChecksPage() {
  const [preset, setPreset] = useState(PRESETS[0]);
  const [texts, setTexts] = useState(() => textsOf("valid"));
  const [file, setFile] = useState(PACKET_FILE);
  const [ledger, setLedger] = useState(emptyLedger);
  const [held, setHeld] = useState<{ holding: Holding; step: "claimed" | "completed" | "released" }>();
  const [checked, setChecked] = useState<Checked>();

  useEffect(() => {
    ledger.then((opened) => check(opened, papersIn(texts))).then(setChecked);
  }, [ledger, texts]);

  function choose(name: string) {
    const chosen = PRESETS.find((each) => each.name === name);
    setPreset(chosen);
    setTexts(textsOf(chosen?.file ?? "valid"));
    setFile(PACKET_FILE);
    setLedger(emptyLedger());
    setHeld(undefined);
  }

  async function claim() {
    const result = await check(await ledger, papersIn(texts), { claim: true });
    if (result.holding) setHeld({ holding: result.holding, step: "claimed" });
    setChecked(result);
  }

  async function end(step: "completed" | "released") {
    if (!held) return;
    const answer = await (step === "completed" ? complete : release)(await ledger, held.holding);
    if (answer.decision === "REJECT") return setChecked({ verdict: answer, findings: {} });
    setHeld({ ...held, step });
    setChecked(await check(await ledger, papersIn(texts)));
  }

  const edit = (name: string, text: string) => setTexts({ ...texts, [name]: text });
  const sign = () => edit(PACKET_FILE, signedAgain(papersIn(texts).packet) ?? papersIn(texts).packet);
  const isUnsigned = checked?.findings.identity?.some(({ code }) => code.startsWith("signature_"));
  const isUntouched = preset && texts[PACKET_FILE] === examplePacket(preset.file);
  return (
    <div className="stack">
      <Choices
        label="Example packets"
        names={PRESETS.map(({ name }) => name)}
        chosen={isUntouched ? preset.name : undefined}
        onChoose={choose}
      />
      <div className="split">
        <section className="card pane" aria-label="Files">
          <Choices
            label="File to edit"
            look="tabs"
            names={Object.keys(texts)}
            chosen={file}
            onChoose={setFile}
          />
          <Editor
            key={`${preset?.name} ${file}`}
            label={file}
            value={texts[file] ?? ""}
            mark={file === PACKET_FILE ? preset?.mark : undefined}
            onChange={(text) => edit(file, text)}
          />
          <div className="bar">
            <p className="muted">
              {isUnsigned
                ? "The sender did not sign this. Here you hold its key."
                : "Edit any file. The checks run as you type."}
            </p>
            <Action onClick={sign} isOff={!isUnsigned} isPrimary={isUnsigned}>
              Sign as the sender
            </Action>
          </div>
        </section>
        <section className="stack" aria-label="Result">
          {checked && <Summary {...checked} />}
          <div className="card bar">
            <p className="muted" role="status">
              {held ? (
                <>
                  <Code>{held.holding.key}</Code> is {held.step}.
                </>
              ) : (
                "One key, one claim. Try to claim it twice."
              )}
            </p>
            <div className="row">
              <Action onClick={claim} isPrimary>
                {held ? "Claim again" : "Claim"}
              </Action>
              <Action onClick={() => end("completed")} isOff={held?.step !== "claimed"}>
                Complete
              </Action>
              <Action onClick={() => end("released")} isOff={held?.step !== "claimed"}>
                Release
              </Action>
            </div>
          </div>
          {checked && <Lamps {...checked} />}
          <details>
            <summary>The verdict as JSON</summary>
            <pre className="card">{checked && formatJson(checked.verdict)}</pre>
          </details>
        </section>
      </div>
    </div>
  );
}

function summaryOf({ verdict, findings, holding }: Checked): string {
  if (verdict.decision === "ACCEPT")
    return holding
      ? "Claimed. The work is now this agent's alone."
      : "All seven checks pass, so the work may be claimed.";
  const failed = CHECKS.filter((name) => findings[name]?.length);
  return failed.length > 0 ? `${counted(failed.length, "check")} failed: ${failed.join(", ")}.` : "";
}

function Summary(checked: Checked) {
  const { verdict, findings } = checked;
  const ranNoCheck = Object.keys(findings).length === 0;
  return (
    <div className="notice verdict" role="status" data-tone={verdict.decision === "ACCEPT" ? "good" : "bad"}>
      <strong>{verdict.decision}</strong> {summaryOf(checked)}
      {ranNoCheck && verdict.decision === "REJECT" && <Reasons reasons={verdict.reasons} withAdvice />}
    </div>
  );
}

function Lamps({ findings }: Checked) {
  return (
    <ol className="card rows checks" aria-label="The seven checks">
      {CHECKS.map((name, index) => {
        const reasons = findings[name];
        const [tone, outcome] = !reasons
          ? ["plain", "not run"]
          : reasons.length > 0
            ? ["bad", "failed"]
            : ["good", "passed"];
        return (
          <li key={name} data-tone={tone}>
            <span className="disc">{index + 1}</span>
            <p>
              <strong>{sentence(name)}</strong> <span className="muted">{QUESTIONS[name]}</span>
            </p>
            <span className="badge">{outcome}</span>
            {reasons && reasons.length > 0 && <Reasons reasons={reasons} withAdvice />}
          </li>
        );
      })}
    </ol>
  );
}
