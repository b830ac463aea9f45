import { dropProbes, recordProbes } from "../admin/doctor/probe-queues.ts";
import { messageOf } from "../base/errors.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { runErasures } from "../erasure/consume.ts";
import { type Pointer, pointerSchema, type Verdict } from "../formats/pointer.ts";
import { processRequests } from "../inbox/consume/consume.ts";
import { consumeDrains } from "../inbox/spool/drain.ts";
import { backOffShares, RETRY_DELAYS_MS } from "../inbox/state.ts";
import { sendBacklogs } from "../inbox/sweep/send-backlogs.ts";
import { deadLetterDeliveries, deliver } from "../outbox/consume.ts";
import { delaySeconds } from "../platform/dispatch.ts";
import { runReplays } from "../replay/consume.ts";
import { inEach, isSilent, MAX_AT_ONCE } from "../tenants/databases.ts";
import { consumeTicks } from "./cron.ts";

/** `sharers` is the number of databases whose consumers share the invocation's connections. */
type Consumer = (
  context: Context,
  pointers: readonly Pointer[],
  sharers: number,
) => Promise<Verdict[]>;

/**
 * `dead` is for a queue whose name ends in "-dlq". Under any other name a dead-letter queue gets
 * `live`, which is safe: only the attempts on record in D1 make work dead, never a message's route.
 */
const CONSUMERS: Record<Pointer["kind"], { live: Consumer; dead: Consumer }> = {
  request: { live: processRequests, dead: processRequests },
  backlog: { live: sendBacklogs, dead: sendBacklogs },
  delivery: { live: deliver, dead: deadLetterDeliveries },
  replay: { live: runReplays, dead: runReplays },
  probe: { live: recordProbes, dead: dropProbes },
  erasure: { live: runErasures, dead: runErasures },
  spool: { live: consumeDrains, dead: consumeDrains },
  tick: { live: consumeTicks, dead: consumeTicks },
};

/** The next batch waits for this one, so a database that hangs must not hold it for long. */
const PATIENCE_MS = 2 * SECOND_MS;

/** For the messages of a database that has fallen silent. The sweep takes over from the last. */
const SILENCE_DELAYS_MS = [10 * SECOND_MS, MINUTE_MS, 5 * MINUTE_MS] as const;

interface Known {
  message: Message;
  pointer: Pointer;
  /** Unset until its consumer has ended. */
  verdict?: Verdict;
}

/** Acks or retries each message by itself, and never throws: that would bring back them all. */
export async function consume(
  context: Context,
  batch: Pick<MessageBatch, "queue" | "messages">,
): Promise<void> {
  const known = batch.messages.flatMap((message): Known[] => {
    const parsed = pointerSchema.safeParse(message.body);
    if (parsed.success) return [{ message, pointer: parsed.data }];
    // If a newer release sent it, its work is in D1, where that release's sweep will find it.
    context.log({ event: "unknown_message", queue: batch.queue, messageId: message.id });
    message.ack();
    return [];
  });

  const byDatabase = Map.groupBy(known, ({ pointer }) => context.inDatabase(pointer.database ?? 0));
  const answering = [...byDatabase.keys()].filter(
    (one) => !isSilent(one, one.silence, PATIENCE_MS),
  );
  const sharers = Math.min(answering.length, MAX_AT_ONCE);
  await inEach(
    answering,
    (own) => consumeIn(own, batch.queue, byDatabase.get(own) ?? [], sharers),
    PATIENCE_MS,
  );

  for (const { message, verdict } of known) {
    const delayMs = SILENCE_DELAYS_MS[message.attempts - 1] ?? SILENCE_DELAYS_MS[0];
    if (verdict?.kind === "ack") message.ack();
    else message.retry({ delaySeconds: delaySeconds(verdict?.delayMs ?? delayMs) });
  }
}

/** Gives each of one database's messages its verdict. */
async function consumeIn(
  context: Context,
  queue: string,
  known: readonly Known[],
  sharers: number,
): Promise<void> {
  for (const [kind, consumers] of Object.entries(CONSUMERS)) {
    const own = known.filter(({ pointer }) => pointer.kind === kind);
    if (own.length === 0 || context.db.isAbandoned) continue;
    const consumer = queue.endsWith("-dlq") ? consumers.dead : consumers.live;
    const pointers = own.map(({ pointer }) => pointer);
    const verdicts = await consumer(context, pointers, sharers).catch((error): Verdict[] => {
      context.log({ event: "consumer_failed", queue, reason: messageOf(error) });
      return [];
    });
    const shares = verdicts.length > 0 ? [] : backOffShares(own.length, context.random);
    for (const [position, one] of own.entries()) {
      const backOffMs = RETRY_DELAYS_MS[one.message.attempts - 1] ?? RETRY_DELAYS_MS[0];
      const delayMs = backOffMs * (shares[position] ?? 1);
      one.verdict = verdicts[position] ?? { kind: "retry", delayMs };
    }
  }
}
