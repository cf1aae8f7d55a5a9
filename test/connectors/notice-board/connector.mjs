// A whole kind of effect, from outside src/: pinning a notice to a topic of a board, which is a file.
import { appendFileSync, readFileSync } from "node:fs";
import { assertPinsHold, paramsPayload, readParams, reason } from "waybill/connector";

export default ({ boards }) => {
  const noticesOn = (board) => readFileSync(boards[board], "utf8").split("\n").filter(Boolean);
  return {
    type: "notice",
    pinning: { target: ["board", "topic", "word"], state: [] },
    grantPins: { remote: "board", branches: "topic" },
    address: ({ board }) => boards[board],
    targetFaults: ({ board }) =>
      boards[board] ? [] : [reason("endpoint_unknown", `there is no board ${board}`)],
    hasLanded: async ({ board }, { id }) => noticesOn(board).some((line) => line.startsWith(id)),
    async inspect(proposed) {
      const { board, topic } = proposed.planned;
      const params = await readParams(proposed);
      return {
        pins: assertPinsHold(proposed, { board, topic, word: params.word }),
        memo: { id: proposed.id },
        paths: [],
        observed: {},
        payload: () => paramsPayload(params),
        describe: async () => ({ kind: "text", title: `Pin a notice under ${topic}`, body: params.word }),
        async execute() {
          appendFileSync(boards[board], `${proposed.id} ${params.word}\n`);
          return { outcome: "accepted", output: { ticket: `slip-${noticesOn(board).length}` } };
        },
      };
    },
  };
};
