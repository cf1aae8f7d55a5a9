import { startTransition, useActionState, useState } from "react";
import { CHECKS } from "../../../src/checker/examine.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { Code, Hint, sentence } from "../../shared/text.tsx";
import { type Checked, type Papers, signedAgain } from "../engine/desk.ts";
import { examplePacket, REGISTRY, WORKSPACE } from "../engine/examples.ts";
import { afterPress, newSitting, type Press, type Sitting } from "../engine/sitting.ts";
import { Action, Choices } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";
import { meaningOf, Reasons } from "../parts/reasons.tsx";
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

const firstSitting = await newSitting(papersIn(textsOf("valid")));

export function ChecksPage() {
  const [preset, setPreset] = useState(PRESETS[0]);
  const [texts, setTexts] = useState(() => textsOf("valid"));
  const [file, setFile] = useState(PACKET_FILE);
  // Presses and edits wait their turn, and nothing else changes what is shown.
  const [sitting, dispatch] = useActionState(afterPress, firstSitting);
  const { checked, held } = sitting;

  function press(what: Press["what"], given = texts) {
    setTexts(given);
    startTransition(() => dispatch({ what, papers: papersIn(given) }));
  }

  function choose(name: string) {
    const chosen = PRESETS.find((each) => each.name === name);
    setPreset(chosen);
    setFile(PACKET_FILE);
    press("reset", textsOf(chosen?.file ?? "valid"));
  }

  const edit = (name: string, text: string) => press("check", { ...texts, [name]: text });
  const sign = () => edit(PACKET_FILE, signedAgain(papersIn(texts).packet) ?? papersIn(texts).packet);
  const isUnsigned = checked.findings.identity?.some(({ code }) => code.startsWith("signature_"));
  const isAsChosen =
    preset && Object.entries(textsOf(preset.file)).every(([name, text]) => texts[name] === text);
  return (
    <div className="stack">
      <Choices
        label="Example packets"
        names={PRESETS.map(({ name }) => name)}
        chosen={isAsChosen ? preset.name : undefined}
        onChoose={choose}
      />
      <div className="split judged subject-first">
        <Summary {...sitting} wrong={isAsChosen ? preset?.wrong : undefined} />
        <section className="card pane subject" aria-label="Files">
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
                ? "The signature does not match. On this page you have the sender's key, so you can sign again."
                : "Edit any file. The checks run as you type."}
            </p>
            <Action onClick={sign} isOff={!isUnsigned} isPrimary={isUnsigned}>
              Sign as the sender
            </Action>
          </div>
        </section>
        <section className="stack findings" aria-label="Result">
          <div className="card bar">
            <p className="muted" role="status">
              {held ? (
                <>
                  You have {held.step} the task <Code>{held.holding.key}</Code>.
                </>
              ) : (
                "An agent claims a task before it starts. Try to claim this one twice."
              )}
            </p>
            <div className="row">
              <Action onClick={() => press("claim")} isPrimary>
                {held ? "Claim again" : "Claim"}
              </Action>
              <Action onClick={() => press("complete")} isOff={held?.step !== "claimed"}>
                Complete
              </Action>
              <Action onClick={() => press("release")} isOff={held?.step !== "claimed"}>
                Release
              </Action>
            </div>
          </div>
          <Lamps checked={checked} />
          <details>
            <summary>The answer as JSON</summary>
            <pre className="card">{formatJson(sitting.answer)}</pre>
          </details>
        </section>
      </div>
    </div>
  );
}

// biome-ignore format: a table reads best with a row to a line
const SUCCESSES = {
  passed: ["Passed", "All seven checks pass, so an agent may claim this task."],
  claimed: ["Claimed", "The task is now yours alone. Anybody else who claims it will be refused."],
  completed: ["Completed", "The task is finished, and can never be claimed again."],
  released: ["Released", "You gave the task up, so it can be claimed again."],
};

function Summary({
  result,
  answer,
  checked: { findings, key },
  wrong,
}: Sitting & { wrong: string | undefined }) {
  if (result !== "refused") {
    const [title, meaning] = SUCCESSES[result];
    return (
      <p className="notice verdict" role="status" data-tone="good">
        <strong>{title}</strong> {meaning}
      </p>
    );
  }
  const reasons = "reasons" in answer ? answer.reasons : [];
  const failed = CHECKS.filter((name) => findings[name]?.length);
  const names = new Intl.ListFormat("en-GB").format(failed);
  return (
    <div className="notice verdict" role="status" data-tone="bad">
      <strong>Refused</strong>{" "}
      {failed.length === 0 ? (
        <Reasons reasons={reasons} id={key} />
      ) : (
        <Hint>{`The ${names} ${failed.length === 1 ? "check" : "checks"} failed. ${wrong ?? meaningOf(reasons[0]?.code ?? "")?.meaning ?? ""}`}</Hint>
      )}
    </div>
  );
}

function Lamps({ checked: { findings, key: id } }: { checked: Checked }) {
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
            {reasons && reasons.length > 0 && <Reasons reasons={reasons} id={id} />}
          </li>
        );
      })}
    </ol>
  );
}
