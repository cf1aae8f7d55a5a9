import { useMutation, useQuery } from "@tanstack/react-query";
import { Code, counted, sentence, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { liveQuery, queries } from "../queries.ts";
import { Moment } from "./facts.tsx";
import { Failure, Loaded, Notice } from "./states.tsx";

type Chain = Output<"chain">;

const isVerifying = (chain: Chain | undefined) => chain?.problem === null && chain.verified < chain.length;

function headlineOf(chain: Chain) {
  const { length, verified, problem } = chain;
  if (problem) return { tone: "bad", title: `The chain breaks at receipt ${problem.seq}` } as const;
  return isVerifying(chain)
    ? ({
        tone: "info",
        title: `Checking: ${verified.toLocaleString("en")} of ${counted(length, "receipt")} so far`,
      } as const)
    : ({
        tone: "good",
        title: `The chain holds: ${counted(verified, "receipt")}, each signed and linked`,
      } as const);
}

export function ChainStatus() {
  const status = liveQuery("chain", {});
  const query = useQuery({ ...status, refetchInterval: ({ state }) => isVerifying(state.data) && 100 });
  const again = useMutation({
    mutationFn: () => call("checkChain", {}),
    onSuccess: () => queries.invalidateQueries({ queryKey: status.queryKey }),
  });
  return (
    <Loaded query={query}>
      {(chain) => (
        <Notice {...headlineOf(chain)}>
          {chain.problem && (
            <p>
              <Text>{sentence(chain.problem.message)}</Text> (<Code>{chain.problem.code}</Code>). The ledger
              was damaged or edited, so tell the broker's operator.
            </p>
          )}
          <p>
            The broker's last check of everything began on <Moment time={chain.checked_at} />. It checks each
            new receipt once, so it finds a later edit only when it checks again. To check without trusting
            the broker, export the chain.
          </p>
          <p>
            <button
              type="button"
              disabled={again.isPending || isVerifying(chain)}
              onClick={() => again.mutate()}
            >
              Check everything again
            </button>
          </p>
          {again.error && <Failure error={again.error} />}
        </Notice>
      )}
    </Loaded>
  );
}
