import { describeTagPlace } from "../../../src/api/ref-text.ts";
import type { Description } from "../../../src/api/review.ts";
import type { Pins } from "../../../src/api/views.ts";
import { Code, Prose, Text } from "../../shared/text.tsx";
import { Facts } from "../parts/facts.tsx";
import { Panel } from "../parts/states.tsx";

export function Tag({ tag, pins }: { tag: Extract<Description, { kind: "tag" }>; pins: Pins }) {
  return (
    <Panel title="Tag">
      <Facts
        rows={[
          ["Create", <Code key="name">{`${pins.remote}:${pins.tag}`}</Code>],
          ["Commit", <Code key="commit">{pins.commit}</Code>],
          ["Subject", <Text key="subject">{tag.subject}</Text>],
          ["Where", <Text key="place">{describeTagPlace(tag)}</Text>],
          ["Message", tag.text === null ? "None" : <Prose key="text">{tag.text}</Prose>],
        ]}
      />
    </Panel>
  );
}
