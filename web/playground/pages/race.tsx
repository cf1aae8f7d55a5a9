import { type ReactNode, startTransition, use, useActionState } from "react";
import { counted, spoken } from "../../shared/text.tsx";
import { STATE_TONES, type Tone } from "../../shared/tones.ts";
import { shortId } from "../engine/branch.ts";
import { Race, type Racer } from "../engine/race.ts";
import {
  isPossible,
  MOVES,
  type Move,
  OPENING,
  type Scene,
  STORY,
  sceneOf,
  type Turn,
} from "../engine/story.ts";
import { Action } from "../parts/controls.tsx";
import { Reasons } from "../parts/reasons.tsx";

interface Game {
  race: Race;
  scene: Scene;
  /** The turns of each move. */
  log: Turn[][];
  /** How much of the story has been told. Undefined once the player has left it. */
  step: number | undefined;
}

const ANSWERS: Record<string, [Tone, string]> = {
  RECORDED: ["info", "recorded"],
  ACCEPT: ["good", "accepted"],
  REJECT: ["bad", "refused"],
  STAGED: ["warn", "staged"],
  INTENDED: ["info", "intent recorded"],
  EXECUTED: ["good", "landed"],
};

const outcomeOf = (answer: Turn["answer"]) =>
  ANSWERS[answer?.decision ?? ""] ?? ["plain", answer?.decision.toLowerCase() ?? "done"];

async function after(
  { race, log }: Pick<Game, "race" | "log">,
  move: Move,
  step: Game["step"],
): Promise<Game> {
  return { race, log: [...log, await move(race)], scene: await sceneOf(race), step };
}

const newGame = async () => after({ race: await Race.open(), log: [] }, MOVES.send, 0);

const comingIn = ({ step }: Game) => (step === undefined ? undefined : STORY[step]);

/** With no move, the story goes on, or starts again. */
async function played(game: Game, wanted: Move | undefined): Promise<Game> {
  const coming = comingIn(game)?.move;
  const move = wanted ?? coming;
  if (!move) return newGame();
  if (!isPossible(move, game.scene)) return game;
  return after(game, move, move === coming ? (game.step ?? 0) + 1 : undefined);
}

const firstGame = newGame();

export function RacePage() {
  // Quick presses wait their turn, so none is lost.
  const [game, dispatch] = useActionState(played, use(firstGame));
  const play = (move?: Move) => startTransition(() => dispatch(move));
  const { scene, step, log } = game;
  const { holder, stage, status } = scene;
  const coming = comingIn(game);
  const offer = (label: string, move: Move) => (
    <Action isOff={!isPossible(move, scene)} onClick={() => play(move)}>
      {label}
    </Action>
  );
  const holding = status.state === "verified" ? "finished" : "holds the claim";
  const agent = (racer: Racer) => (
    <Player
      name={`Agent ${racer}`}
      tone={holder === racer ? "good" : "plain"}
      standing={holder === racer ? holding : "no claim"}
    >
      {offer("Claim", MOVES[racer].claim)}
      {offer("Push", MOVES[racer].push)}
      {offer("Push out of scope", MOVES[racer].stray)}
    </Player>
  );
  return (
    <div className="stack">
      <div className="notice bar guide" data-tone="info">
        <p role="status">
          <strong>
            {step === undefined ? "Free play" : step === 0 ? "The scene" : `Step ${step} of ${STORY.length}`}
          </strong>
          {step === undefined
            ? "Make any move in any order, and try to land something that the owner did not approve."
            : (STORY[step - 1]?.lesson ?? OPENING)}
        </p>
        <div className="row latest" aria-hidden="true">
          {log.at(-1)?.map(({ who, answer }) => (
            <span key={who} className="badge" data-tone={outcomeOf(answer)[0]}>
              {who}: {answer?.reasons?.[0]?.code ?? outcomeOf(answer)[1]}
            </span>
          ))}
        </div>
        <Action isPrimary onClick={() => play()}>
          {coming ? `${coming.title} →` : "Start again"}
        </Action>
      </div>
      <div className="players">
        {agent("A")}
        {agent("B")}
        <Player
          name="Owner"
          tone={stage?.awaits ? "warn" : "plain"}
          standing={stage?.awaits ? "asked to approve" : "nothing to review"}
        >
          {offer("Approve", MOVES.approve)}
          {offer("Move the branch", MOVES.interfere)}
        </Player>
        <Player name="Broker" tone={STATE_TONES[status.state]} standing={`work is ${spoken(status.state)}`}>
          {offer("Check again", MOVES.checkAgain)}
          {offer("Push upstream", MOVES.perform)}
        </Player>
      </div>
      <div className="split wide-start">
        <Log log={log} receipts={scene.receipts.length} />
        <Upstream {...scene} />
      </div>
    </div>
  );
}

function Player({
  name,
  tone,
  standing,
  children,
}: {
  name: string;
  tone: Tone;
  standing: string;
  children: ReactNode;
}) {
  return (
    <section className="card player" aria-label={name} data-tone={tone}>
      <h2>{name}</h2>
      <span className="badge">{standing}</span>
      <div className="row">{children}</div>
    </section>
  );
}

function Log({ log, receipts }: { log: Turn[][]; receipts: number }) {
  const turns = log.flatMap((each, move) =>
    each.map((turn, index) => ({ ...turn, move, key: `${move} ${index}` })),
  );
  return (
    <section className="card" aria-label="What happened">
      <div className="bar">
        <h2>What happened, latest first</h2>
        <span className="muted">{counted(receipts, "signed receipt")}</span>
      </div>
      <ol className="rows turns" aria-live="polite">
        {turns.toReversed().map(({ who, did, answer, move, key }) => {
          const [tone, word] = outcomeOf(answer);
          return (
            <li key={key} data-tone={tone} data-latest={move === log.length - 1}>
              <p>
                <strong>{who}</strong> {did}
              </p>
              <span className="badge">{word}</span>
              {answer?.reasons && <Reasons reasons={answer.reasons} />}
            </li>
          );
        })}
      </ol>
    </section>
  );
}

function Upstream({ commits, stage }: Scene) {
  return (
    <section className="card" aria-label="The branch">
      <div className="bar">
        <h2>
          The branch <code>agent/version</code>
        </h2>
      </div>
      <ol className="rows commits">
        {stage && (
          <li data-tone="warn" className="ghost">
            <code>{shortId(stage.pins.commit ?? "")}</code> staged at the broker, not on the branch
          </li>
        )}
        {commits.toReversed().map(({ id, author, path }) => (
          <li key={id} data-tone={author === "owner" ? "plain" : "good"}>
            <code>{shortId(id)}</code> {path} <span className="muted">by {author}</span>
          </li>
        ))}
      </ol>
      <p className="bar muted">
        Git is simulated here. Claims, scope, approvals and receipts are the broker's own code.
      </p>
    </section>
  );
}
