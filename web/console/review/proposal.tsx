import type { Description, Review } from "../../../src/api/review.ts";
import type { Pins } from "../../../src/api/views.ts";
import { Code, Prose, Text } from "../../shared/text.tsx";
import { Facts } from "../parts/facts.tsx";
import { Notice, Panel, Reasons } from "../parts/states.tsx";
import { Call } from "./call.tsx";
import { Commits, Push } from "./push.tsx";
import { Tag } from "./tag.tsx";

function Body({ text }: { text: string }) {
  if (text === "") return <p className="muted">It has no body.</p>;
  return (
    <pre className="block">
      <Text>{text}</Text>
    </pre>
  );
}

function Effect({ description, pins }: { description: Description; pins: Pins }) {
  switch (description.kind) {
    case "push":
      return <Push push={description} pins={pins} />;
    case "tag":
      return <Tag tag={description} pins={pins} />;
    case "call":
      return <Call call={description} />;
    case "request": {
      const { method, url, headers, body } = description;
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
      return (
        <Panel title="HTTP request">
          <Facts
            rows={[
              ["Send", <Code key="line">{`${method} ${url}`}</Code>],
              ["Headers", lines.length > 0 && <Body key="headers" text={lines.join("\n")} />],
              ["Body", <Body key="body" text={body} />],
            ]}
          />
        </Panel>
      );
    }
    case "pull_request": {
      const { repository, head, base, title, body } = description;
      return (
        <Panel title={description.draft ? "Draft pull request" : "Pull request"}>
          <Facts
            rows={[
              ["Repository", <Code key="repository">{repository}</Code>],
              ["From", <Code key="head">{head}</Code>],
              ["Into", <Code key="base">{base}</Code>],
              ["Title", <Prose key="title">{title}</Prose>],
              ["Body", <Body key="body" text={body} />],
            ]}
          />
        </Panel>
      );
    }
    case "merge":
      return <Commits push={description} pins={pins} />;
    case "text":
      return (
        <Panel title="Effect">
          <Prose>{description.title}</Prose>
          <Body text={description.body} />
        </Panel>
      );
  }
}

export function Proposal({ id, proposal }: { id: string; proposal: Review["proposals"][number] }) {
  const { approval, description, lacks, quorum } = proposal;
  const dependencies = lacks.filter(({ code }) => code.startsWith("dependency_"));
  return (
    <>
      {quorum.needed > 1 && (
        <Notice tone="info" title={`It needs the approval of ${quorum.needed} people`}>
          <p>
            Approved so far by <Text>{quorum.approved_by.join(", ") || "nobody"}</Text>.
          </p>
        </Notice>
      )}
      {dependencies.length > 0 && (
        <Notice tone="warn" title="Beside approval, it waits for other work">
          <Reasons reasons={dependencies} id={id} />
        </Notice>
      )}
      <Effect description={description} pins={approval.params} />
    </>
  );
}
