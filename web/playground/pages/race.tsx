import { type ReactNode, startTransition, use, useActionState } from "react";
import { counted } from "../../shared/text.tsx";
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
import { brokerStanding, outcomeOf, reasonsOf } from "./race-words.ts";

interface Game {
  race: Race;
  scene: Scene;
  /** The turns of each move. */
  log: Turn[][];
  /** How much of the story has been told. Undefined once the player has left it. */
  step: number | undefined;
}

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
      {offer("Push outside src/", MOVES[racer].stray)}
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
        <Action isPrimary onClick={() => play()}>
          {coming ? `${coming.title} →` : "Start again"}
        </Action>
      </div>
      <Latest turns={log.at(-1) ?? []} />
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
        <Player name="Broker" tone={STATE_TONES[status.state]} standing={brokerStanding(scene)}>
          {offer("Check again", MOVES.checkAgain)}
          {offer("Make the push", MOVES.perform)}
        </Player>
      </div>
      <div className="split wide-start">
        <Log log={log} receipts={scene.receipts.length} />
        <Upstream {...scene} />
      </div>
    </div>
  );
}

/** For a narrow screen, where the log is far below the buttons. */
function Latest({ turns }: { turns: Turn[] }) {
  return (
    <div className="notice verdict latest" aria-hidden="true" data-tone={outcomeOf(turns.at(-1)?.answer)[0]}>
      {turns.map(({ who, did, answer }) => (
        <p key={who}>
          {who} {did}: <b>{outcomeOf(answer)[1]}</b>. {reasonsOf(answer)[0]?.why}
        </p>
      ))}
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
              {answer?.reasons && (
                <ul className="reasons">
                  {reasonsOf(answer).map(({ code, why }) => (
                    <li key={code}>
                      {why} <code>{code}</code>
                    </li>
                  ))}
                </ul>
              )}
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
            <code>{shortId(stage.pins.commit ?? "")}</code> is kept by the broker, and is not on the branch
            yet
          </li>
        )}
        {commits.toReversed().map(({ id, author, path }) => (
          <li key={id} data-tone={author === "owner" ? "plain" : "good"}>
            <code>{shortId(id)}</code> {path} <span className="muted">by {author}</span>
          </li>
        ))}
      </ol>
      <p className="bar muted">
        Git is simulated here. The claims, checks, approvals and receipts come from the broker's real code.
      </p>
    </section>
  );
}
