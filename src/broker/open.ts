import { BARRIER } from "../api/vocabulary.ts";
import { stepBack } from "../decide/admin/step-back.ts";
import { generateKey } from "../node/crypto.ts";
import { sodiumCrypto } from "../node/sodium.ts";
import { openSequencer } from "../store/open.ts";
import { Checkpointer } from "./background/checkpoints.ts";
import { Follower } from "./background/follower.ts";
import { Sweeper } from "./background/sweeper.ts";
import { watchClock } from "./background/timekeeper.ts";
import { WebhookSender } from "./background/webhooks.ts";
import { assertWritable, type Broker } from "./context.ts";
import { openConnectors } from "./home/connectors.ts";
import type { Home } from "./home/home.ts";
import { RemotePool } from "./home/remotes.ts";
import { upgradeLedger } from "./home/upgrade.ts";
import { Keyring } from "./identity/keyring.ts";
import { MembershipCache } from "./identity/membership.ts";
import type { Log } from "./log.ts";
import { Turns } from "./turns.ts";
import { Watchers } from "./watchers.ts";

export interface OpenBroker extends Broker {
  /** Starts what runs unasked: checkpoints, the sweeper, the follower, webhooks and the watch on the clock. It must end before requests are taken. */
  start(): Promise<void>;
  /** Lets effects that are under way finish, and then closes the ledger. */
  close(): Promise<void>;
}

export interface BrokerOptions {
  log: Log;
  clock?: (() => number) | undefined;
}

export async function openBroker(home: Home, { log, clock }: BrokerOptions): Promise<OpenBroker> {
  const keyring = new Keyring(home, sodiumCrypto);
  const pool = new RemotePool(home, log);
  const connectors = await openConnectors(home, pool.get);
  const ledger = await openSequencer(home.ledgerLocation, {
    sealing: keyring,
    clock,
    stepBack,
    create: false,
    connections: home.settings.database_connections,
  });
  const closing = new AbortController();
  let watchingClock: Promise<void> | undefined;
  const broker: OpenBroker = {
    home,
    ledger,
    log,
    keyring,
    handoffSigner: sodiumCrypto.signer(generateKey(BARRIER, BARRIER)),
    crypto: sodiumCrypto,
    membership: new MembershipCache(ledger),
    remotes: pool.get,
    connectors,
    turns: new Turns(),
    watchers: new Watchers(ledger),
    catchUp: () => sweeper.catchUp(),
    checkpoint: () => checkpointer.write(),
    async start() {
      keyring.assertPrivate();
      home.assertSafe();
      await assertWritable(broker);
      await checkpointer.start();
      await upgradeLedger(broker);
      for (const webhook of webhooks) await webhook.start();
      sweeper.start();
      follower.start();
      watchingClock = watchClock(broker, closing.signal);
    },
    async close() {
      broker.watchers.close();
      closing.abort();
      await Promise.all([
        watchingClock,
        sweeper.stop(),
        follower.stop(),
        ...webhooks.map((webhook) => webhook.stop()),
      ]);
      await broker.turns.drained();
      await Promise.all([...connectors.values()].map((connector) => connector.close?.()));
      await checkpointer.stop();
      await Promise.all([pool.close(), ledger.close()]);
    },
  };
  const sweeper = new Sweeper(broker);
  const follower = new Follower(broker);
  const checkpointer = new Checkpointer(broker);
  const webhooks = Object.entries(home.settings.webhooks ?? {}).map(
    ([name, settings]) => new WebhookSender(broker, name, settings),
  );
  return broker;
}
