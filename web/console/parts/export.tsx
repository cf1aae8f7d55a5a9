import { useMutation } from "@tanstack/react-query";
import { keyArgument } from "../../../src/api/wording.ts";
import { Code } from "../../shared/text.tsx";
import { request, save, searchOf } from "../api.ts";
import { Failure, Notice } from "./states.tsx";

interface Saved {
  file: string;
  /** The operation that the broker signed for. A branch's name may have stood for it. */
  key?: string;
}

async function download(id: string | undefined): Promise<Saved> {
  const response = await request(`/v1/receipts?${searchOf({ key: id, extract: id && true })}`);
  const content = await response.blob();
  if (!id) {
    save("receipts.ndjson", content);
    return { file: "receipts.ndjson" };
  }
  const { key } = JSON.parse((await content.text()).split("\n", 1)[0] ?? "");
  const file = `extract-${key.replace(/[^\w-]+/g, "-").slice(0, 60)}.ndjson`;
  save(file, content);
  return { file, key };
}

function commandFor({ file, key }: Saved): string {
  // An option's value needs no -- before it.
  const operation = key === undefined ? "" : ` --operation ${keyArgument(key).replace(/^-- /, "")}`;
  return `waybill receipts verify ${file} --key broker.pub.json${operation}`;
}

/** A button that downloads one operation's receipts, or with no `id` the whole chain, and the notice that follows it. */
export function useExport(id: string | undefined) {
  const { mutate, data, error, isPending, variables } = useMutation({ mutationFn: download });
  const button = (
    <button type="button" disabled={isPending} onClick={() => mutate(id)}>
      {id ? "Export this operation's receipts" : "Export the chain"}
    </button>
  );
  if (variables !== id) return { button, notice: null };
  if (error) return { button, notice: <Failure error={error} /> };
  const notice = data && (
    <Notice tone="info" title={`Your browser is saving ${data.file}`}>
      <p>
        {data.key === undefined
          ? "It holds every receipt of the broker."
          : "It holds this operation's receipts, and a summary in which the broker signs that there are no more. It holds no receipt of other work."}{" "}
        Anybody can verify it with no broker:
      </p>
      <p>
        <Code>{commandFor(data)}</Code>
      </p>
      <p className="muted">
        <code>broker.pub.json</code> is the broker's public key, from its home folder. An auditor should get
        it from the broker's operator, and not together with the receipts.
      </p>
    </Notice>
  );
  return { button, notice };
}
