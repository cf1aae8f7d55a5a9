import type { CallDescription } from "../../../src/api/review.ts";
import { Code, Prose, Text } from "../../shared/text.tsx";
import { Facts } from "../parts/facts.tsx";
import { Panel } from "../parts/states.tsx";

function Value({ value, is_text }: CallDescription["arguments"][number]) {
  if (!is_text) return <Code>{value}</Code>;
  if (value === "") return <span className="muted">Empty text</span>;
  return (
    <pre className="block">
      <Text>{value}</Text>
    </pre>
  );
}

export function Call({ call: { tool, about, arguments: values, command } }: { call: CallDescription }) {
  return (
    <Panel title="Tool call">
      <p>
        Call <Code>{tool}</Code>
        {values.length === 0 && ", with no arguments"}
      </p>
      {about.trim() !== "" && <Prose>{about}</Prose>}
      <Facts rows={values.map((each) => [each.name, <Value key={each.name} {...each} />])} />
      {command && (
        <p>
          It runs, with no shell: <Code>{JSON.stringify(command)}</Code>
        </p>
      )}
    </Panel>
  );
}
