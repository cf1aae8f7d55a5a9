import { use, useDeferredValue, useMemo, useState } from "react";
import type { Verification } from "../../../src/ledger/verify.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { Code, counted, sentence, spoken, Text } from "../../shared/text.tsx";
import { storyReceipts } from "../engine/story.ts";
import { asLine, checkpointOf, KEY_FILE, spread, TAMPERINGS, verify } from "../engine/tampering.ts";
import { Choices, Download } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";

const truth = storyReceipts().then((lines) => ({ lines, checkpoint: checkpointOf(lines) }));

function tampered(lines: string[], name: string | undefined) {
  const tampering = TAMPERINGS.find((each) => each.name === name);
  const made = tampering?.apply(lines) ?? { lines, at: 0 };
  return { ...made, tampering, texts: made.lines.map(spread) };
}

export function ReceiptsPage() {
  const { lines, checkpoint } = use(truth);
  const [chain, setChain] = useState(() => tampered(lines, TAMPERINGS[0]?.name));
  const [hasCheckpoint, setHasCheckpoint] = useState(true);
  const { texts, at, mark, tampering } = chain;
  const settled = useDeferredValue(texts);
  const verification = useMemo(
    () => verify(settled, hasCheckpoint ? checkpoint : undefined),
    [settled, hasCheckpoint, checkpoint],
  );
  const brokenAt = (verification.problem?.line ?? Number.POSITIVE_INFINITY) - 1;

  return (
    <div className="stack">
      <Choices
        label="Ways to tamper"
        names={TAMPERINGS.map(({ name }) => name)}
        chosen={tampering?.name}
        onChoose={(name) => setChain(tampered(lines, name))}
      />
      <Outcome {...verification} lesson={tampering?.lesson} />
      <div className="split">
        <section className="card" aria-label="The chain">
          <ol className="rows chain">
            {chain.lines.map((line, index) => {
              const { seq, kind, decision, reasons } = JSON.parse(line);
              const isBlank = texts[index]?.trim() === "";
              const [tone, word] = isBlank
                ? ["plain", "deleted"]
                : index < brokenAt
                  ? ["good", "holds"]
                  : index === brokenAt
                    ? ["bad", "breaks here"]
                    : ["plain", "not trusted"];
              return (
                <li key={seq} data-tone={tone}>
                  <button
                    type="button"
                    aria-pressed={index === at}
                    onClick={() => setChain({ ...chain, at: index, mark: undefined })}
                  >
                    <span className="disc">{seq}</span>
                    <span>
                      <strong>{sentence(kind)}</strong> {spoken(decision).replace(`${kind} `, "")}{" "}
                      <code className="muted">{reasons?.[0]?.code}</code>
                    </span>
                    <span className="badge">{word}</span>
                  </button>
                </li>
              );
            })}
          </ol>
          <label className="bar checkbox">
            <input
              type="checkbox"
              checked={hasCheckpoint}
              onChange={(event) => setHasCheckpoint(event.target.checked)}
            />
            Compare with a checkpoint kept elsewhere
          </label>
        </section>
        <section className="card pane short" aria-label="The chosen receipt">
          <Editor
            key={at}
            label="Receipt"
            value={texts[at] ?? ""}
            mark={mark}
            onChange={(text) => setChain({ ...chain, texts: texts.with(at, text), tampering: undefined })}
          />
        </section>
      </div>
      <div className="row">
        <Download name="receipts.ndjson" text={`${texts.map(asLine).join("\n")}\n`} />
        <Download name="broker.pub.json" text={`${formatJson(KEY_FILE)}\n`} />
        <p className="muted">
          Then: <code>waybill receipts verify receipts.ndjson --key broker.pub.json</code>
        </p>
      </div>
    </div>
  );
}

function Outcome({
  problem,
  signatures,
  unchecked,
  checkpoints,
  lesson,
}: Verification & { lesson: string | undefined }) {
  const isDoubtful = !problem && checkpoints.length === 0;
  return (
    <div className="notice verdict" role="status" data-tone={problem ? "bad" : isDoubtful ? "warn" : "good"}>
      {problem ? (
        <p>
          <strong>Broken at receipt {problem.seq}</strong> <Code>{problem.code}</Code>{" "}
          <Text>{problem.message}</Text>.
        </p>
      ) : (
        <p>
          <strong>Verified</strong> {counted(signatures, "signature")} and every link hold.
          {isDoubtful && ` Not checked: ${unchecked.map(({ message }) => message).join("; ")}.`}
        </p>
      )}
      <p className="muted">
        {lesson ?? "Only the values count, not their order or spacing. Untouched starts over."}
      </p>
    </div>
  );
}
