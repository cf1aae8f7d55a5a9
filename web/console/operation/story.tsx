import { useQueries } from "@tanstack/react-query";
import { useState } from "react";
import { byAttempt, LACKING_WORDS, type Story, type StoryStep } from "../../../src/api/story.ts";
import type { OperationDetail } from "../../../src/api/views.ts";
import { Code, capitalised, Prose, Text } from "../../shared/text.tsx";
import { call } from "../api.ts";
import { Moment, StateBadge } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Failure, Panel } from "../parts/states.tsx";

/** Longer words are folded, so that one log does not push the rest of the story away. */
const FOLDED_FROM = 1200;

function Words({ words }: { words: string }) {
  const [isWhole, setWhole] = useState(words.length <= FOLDED_FROM);
  return (
    <blockquote>
      <Prose>{isWhole ? words : `${words.slice(0, FOLDED_FROM / 2).toWellFormed()}…`}</Prose>
      {!isWhole && (
        <button type="button" className="link" onClick={() => setWhole(true)}>
          Show all of it
        </button>
      )}
    </blockquote>
  );
}

function Step({
  step: { receipt, time, text, tone, words, lacks, reasons, link, state },
}: {
  step: StoryStep;
}) {
  return (
    <li className="step" data-tone={tone}>
      <p>
        <Text>{text}</Text>
      </p>
      {words !== undefined && <Words words={words} />}
      {reasons?.map(({ code, message }, index) => (
        <blockquote key={index}>
          <p className="prose">
            <Text>{capitalised(message)}</Text> (<Code>{code}</Code>)
          </p>
        </blockquote>
      ))}
      {lacks && <p className="muted">{LACKING_WORDS[lacks]}</p>}
      {link && (
        <p>
          <ForgeLink {...link} />
        </p>
      )}
      <p className="muted when">
        <Moment time={time} /> <span>receipt {receipt}</span> {state && <StateBadge state={state} />}
      </p>
    </li>
  );
}

export function StoryPanel({ operation, latest }: { operation: OperationDetail; latest: Story }) {
  const { operation_id: key, attempts } = operation;
  // Once earlier pages are shown, the page that they join on to is kept, so that new steps open no gap above it.
  const [opened, setOpened] = useState<{ joined: StoryStep[]; starts: number[] }>();
  const pages = useQueries({
    queries: (opened?.starts ?? []).map((story_before) => ({
      queryKey: ["story", key, story_before],
      queryFn: async () => (await call("show", { key, story: true, story_before })).story,
      staleTime: Number.POSITIVE_INFINITY,
    })),
  });
  const oldest = pages.at(-1);
  const earlier = oldest ? oldest.data?.earlier : latest.earlier;
  const firstOfLatest = latest.steps[0]?.receipt ?? 0;
  const steps = [
    ...pages.toReversed().flatMap(({ data }) => data?.steps ?? []),
    ...(opened?.joined.filter(({ receipt }) => receipt < firstOfLatest) ?? []),
    ...latest.steps,
  ];
  return (
    <Panel title="What has happened">
      {oldest?.error && <Failure error={oldest.error} retry={() => oldest.refetch()} />}
      {earlier !== undefined && (
        <button
          type="button"
          onClick={() =>
            setOpened({
              joined: opened?.joined ?? latest.steps,
              starts: [...(opened?.starts ?? []), earlier],
            })
          }
        >
          Show earlier steps
        </button>
      )}
      {byAttempt(steps, attempts).map(({ number, title, steps }) => (
        <div key={number}>
          {attempts > 1 && <h3 className="attempt">{title}</h3>}
          <ol className="plain timeline">
            {steps.map((step) => (
              <Step key={step.receipt} step={step} />
            ))}
          </ol>
        </div>
      ))}
    </Panel>
  );
}
