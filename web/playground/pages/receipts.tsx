import { use, useDeferredValue, useMemo, useState } from "react";
import type { Verification } from "../../../src/ledger/verify.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { Code, counted, sentence, Text } from "../../shared/text.tsx";
import { storyReceipts } from "../engine/story.ts";
import { checkpointOf, fileOf, KEY_FILE, spread, TAMPERINGS, verify } from "../engine/tampering.ts";
import { Choices, Download } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";
import { titleOf } from "./receipt-words.ts";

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
  const command = `waybill receipts verify receipts.ndjson --key broker.pub.json${hasCheckpoint ? " --checkpoint checkpoint.json" : ""}`;
  const settled = useDeferredValue(texts);
  const verification = useMemo(
    () => verify(fileOf(settled), hasCheckpoint ? checkpoint : undefined),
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
              const { seq } = JSON.parse(line);
              const isBlank = texts[index]?.trim() === "";
              const [tone, word] = isBlank
                ? ["plain", "deleted"]
                : index < brokenAt
                  ? ["good", "intact"]
                  : index === brokenAt
                    ? ["bad", "breaks here"]
                    : ["plain", "not checked"];
              return (
                <li key={seq} data-tone={tone}>
                  <button
                    type="button"
                    aria-pressed={index === at}
                    onClick={() => setChain({ ...chain, at: index, mark: undefined })}
                  >
                    <span className="disc">{seq}</span>
                    <span>{titleOf(line)}</span>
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
            <span>
              Compare with a checkpoint. That is a signed note of the chain's last receipt, which you keep
              somewhere else.
            </span>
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
        <Download name="receipts.ndjson" text={fileOf(texts)} />
        <Download name="broker.pub.json" text={`${formatJson(KEY_FILE)}\n`} />
        {hasCheckpoint && <Download name="checkpoint.json" text={`${formatJson(checkpoint)}\n`} />}
      </div>
      <p className="muted command">
        To get the same verdict in a terminal, save these files under these names, and run{" "}
        <code>{command}</code>
      </p>
    </div>
  );
}

function Outcome({
  problem,
  signatures,
  checkpoints,
  lesson,
}: Verification & { lesson: string | undefined }) {
  const isDoubtful = !problem && checkpoints.length === 0;
  return (
    <div className="notice verdict" role="status" data-tone={problem ? "bad" : isDoubtful ? "warn" : "good"}>
      {problem ? (
        <p>
          <strong>Broken at receipt {problem.seq}</strong> <Text>{`${sentence(problem.message)}.`}</Text>{" "}
          <Code>{problem.code}</Code>
        </p>
      ) : (
        <p>
          <strong>Verified</strong> Every signature and link is intact, in {counted(signatures, "receipt")}.
          {isDoubtful && " Without a checkpoint, nobody can tell whether receipts were cut from the end."}
        </p>
      )}
      <p className="muted">
        {lesson ??
          "Changing a value breaks the chain, but changing only spacing or order does not. Press Untouched to start again."}
      </p>
    </div>
  );
}
