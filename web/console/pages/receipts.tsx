import { useMutation, useQuery } from "@tanstack/react-query";
import type { BrokerReceipt } from "../../../src/lifecycle/announcement.ts";
import { Code, counted, Text } from "../../shared/text.tsx";
import { type Output, request, save, searchOf } from "../api.ts";
import { Filter } from "../parts/filter.tsx";
import { Pager } from "../parts/pager.tsx";
import { ReceiptRow } from "../parts/receipt.tsx";
import { Empty, Failure, Heading, Loaded, Notice } from "../parts/states.tsx";
import { liveQuery, useLive } from "../queries.ts";
import { type Params, to } from "../route.ts";

const isVerifying = (chain: Output<"chain"> | undefined) =>
  chain?.problem === null && chain.verified < chain.length;

function ChainStatus() {
  const query = useQuery({
    ...liveQuery("chain", {}),
    refetchInterval: ({ state }) => isVerifying(state.data) && 100,
  });
  return (
    <Loaded query={query}>
      {(chain) => {
        const { length, verified, digest, problem } = chain;
        if (problem) {
          return (
            <Notice tone="bad" title={`The chain breaks at receipt ${problem.seq}`}>
              <p>
                <Code>{problem.code}</Code>: <Text>{problem.message}</Text>
              </p>
            </Notice>
          );
        }
        const title = isVerifying(chain)
          ? `Verifying: ${verified.toLocaleString("en")} of ${counted(length, "receipt")} so far`
          : `The chain holds: ${counted(verified, "receipt")}, each signed and linked`;
        return (
          <Notice tone={isVerifying(chain) ? "info" : "good"} title={title}>
            <p>
              The broker checked it up to <Code>{digest?.slice(0, 16)}</Code>. To check without trusting the
              broker, export it and run <code>waybill receipts verify</code>.
            </p>
          </Notice>
        );
      }}
    </Loaded>
  );
}

function Listing({ page: { lines, next }, params }: { page: Output<"receiptPage">; params: Params }) {
  const receipts = lines.map((line): BrokerReceipt => JSON.parse(line));
  return (
    <>
      {receipts.length === 0 ? (
        <Empty title={next ? `No match back to receipt ${next}` : "No receipt matches"}>
          <p>
            A filter takes a whole key or word, such as <code>denied</code> or <code>non_fast_forward</code>.
          </p>
        </Empty>
      ) : (
        <ol className="card plain rows" aria-label="Receipts, newest first">
          {receipts.map((receipt) => (
            <ReceiptRow key={receipt.seq} receipt={receipt} showKey />
          ))}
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
    word: word?.trim(),
    before: before === undefined ? undefined : Number(before),
  });
  const exporting = useMutation({
    mutationFn: async () =>
      save("receipts.ndjson", await (await request(`/v1/receipts?${searchOf({ key })}`)).blob()),
  });
  return (
    <>
      <Heading title="Receipts">
        <Filter
          label="Operation's key"
          value={key}
          addressFor={(text) => to("receipts", { key: text, word })}
        />
        <Filter
          label="Actor, kind, decision or code"
          value={word}
          addressFor={(text) => to("receipts", { key, word: text })}
        />
        <button type="button" disabled={exporting.isPending} onClick={() => exporting.mutate()}>
          {key ? "Export this operation" : "Export the chain"}
        </button>
      </Heading>
      {exporting.error && <Failure error={exporting.error} />}
      <ChainStatus />
      <Loaded query={page}>{(found) => <Listing page={found} params={params} />}</Loaded>
    </>
  );
}
