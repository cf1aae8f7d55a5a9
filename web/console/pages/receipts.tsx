import { readRow } from "../../../src/lifecycle/receipt-row.ts";
import type { Output } from "../api.ts";
import { ChainStatus } from "../parts/chain-status.tsx";
import { useExport } from "../parts/export.tsx";
import { Filter } from "../parts/filter.tsx";
import { Pager } from "../parts/pager.tsx";
import { ReceiptRow } from "../parts/receipt.tsx";
import { Empty, Heading, Loaded } from "../parts/states.tsx";
import { useLive } from "../queries.ts";
import { type Params, to } from "../route.ts";

function Listing({ page: { lines, next }, params }: { page: Output<"receiptPage">; params: Params }) {
  const receipts = lines.map(readRow);
  return (
    <>
      {receipts.length === 0 ? (
        <Empty
          title={
            next
              ? `No match back to receipt ${next}`
              : params.before
                ? "No older receipt matches"
                : "No receipt matches"
          }
        >
          <p>
            {next && "Older receipts have not been searched, and the next page goes on to them. "}
            The first box takes an operation's whole key. The second takes the start of any word that a row
            shows, apart from its time, such as <code>refused</code> or a commit.
          </p>
        </Empty>
      ) : (
        <ol className="card plain rows" aria-label="Receipts, newest first">
          {receipts.map((receipt, index) =>
            receipt ? (
              <ReceiptRow key={receipt.seq} receipt={receipt} showKey />
            ) : (
              <li key={`damaged ${index}`}>This receipt is damaged, and cannot be read.</li>
            ),
          )}
        </ol>
      )}
      <Pager
        first={params.before && to("receipts", { ...params, before: undefined })}
        next={next ? to("receipts", { ...params, before: String(next) }) : undefined}
      />
    </>
  );
}

export function Receipts({ params }: { params: Params }) {
  const { key, word, before } = params;
  const page = useLive("receiptPage", {
    key,
    word: word?.trim() || undefined,
    // An address whose place in the list is garbled shows the newest receipts.
    before: /^[1-9]\d{0,14}$/.test(before ?? "") ? Number(before) : undefined,
  });
  const exporting = useExport(key);
  return (
    <>
      <Heading title="Receipts">
        <Filter
          label="Operation's key"
          value={key}
          addressFor={(text) => to("receipts", { key: text, word })}
        />
        <Filter
          label="Any word in a row"
          value={word}
          addressFor={(text) => to("receipts", { key, word: text })}
        />
        {exporting.button}
      </Heading>
      {exporting.notice}
      <ChainStatus />
      <Loaded query={page}>{(found) => <Listing page={found} params={params} />}</Loaded>
    </>
  );
}
