// What a reader needs before the diff. Each is kept short, so that a phone's first screen reaches the diff.
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { WHOSE_WORDS } from "../../../src/api/account-text.ts";
import type { Review } from "../../../src/api/review.ts";
import { Text } from "../../shared/text.tsx";

function Lead({ title, tone, children }: { title: ReactNode; tone?: string; children: string }) {
  const words = useRef<HTMLParagraphElement>(null);
  const [isCut, setCut] = useState(false);
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => {
    const { current } = words;
    if (!current) return;
    const size = new ResizeObserver(() => setCut(current.scrollHeight > current.clientHeight + 1));
    size.observe(current);
    return () => size.disconnect();
  }, []);
  return (
    <div className="lead" data-tone={tone}>
      <p ref={words} className="prose" data-open={isOpen}>
        <strong>{title}</strong> <Text>{children}</Text>
      </p>
      {(isCut || isOpen) && (
        <button type="button" className="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Less" : "More"}
        </button>
      )}
    </div>
  );
}

export function Leads({
  review: { to, brief, last_words, sent_back = [] },
  name,
}: {
  review: Review;
  name: string;
}) {
  return (
    <>
      {last_words && (
        <Lead title={<Text>{`The last words of ${to}. ${WHOSE_WORDS}:`}</Text>}>{last_words}</Lead>
      )}
      {brief && <Lead title="Purpose:">{brief.purpose}</Lead>}
      {sent_back.map(({ by, at, text }) => (
        <Lead key={at + by} tone="info" title={<Text>{`${by === name ? "You" : by} sent it back:`}</Text>}>
          {text}
        </Lead>
      ))}
    </>
  );
}
