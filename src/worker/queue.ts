import { dropProbes, recordProbes } from "../admin/doctor/probe-queues.ts";
import { messageOf } from "../base/errors.ts";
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

type Consumer = (context: Context, pointers: readonly Pointer[]) => Promise<Verdict[]>;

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
};

/** Acks or retries each message by itself, and never throws: that would bring back them all. */
export async function consume(
  context: Context,
  batch: Pick<MessageBatch, "queue" | "messages">,
): Promise<void> {
  const known = batch.messages.flatMap((message) => {
    const parsed = pointerSchema.safeParse(message.body);
    if (parsed.success) return [{ message, pointer: parsed.data }];
    // If a newer release sent it, its work is in D1, where that release's sweep will find it.
    context.log({ event: "unknown_message", queue: batch.queue, messageId: message.id });
    message.ack();
    return [];
  });

  for (const [kind, consumers] of Object.entries(CONSUMERS)) {
    const own = known.filter(({ pointer }) => pointer.kind === kind);
    if (own.length === 0) continue;
    const consumer = batch.queue.endsWith("-dlq") ? consumers.dead : consumers.live;
    const pointers = own.map(({ pointer }) => pointer);
    const verdicts = await consumer(context, pointers).catch((error): Verdict[] => {
      context.log({ event: "consumer_failed", queue: batch.queue, reason: messageOf(error) });
      return [];
    });
    const shares = verdicts.length > 0 ? [] : backOffShares(own.length, context.random);
    for (const [position, { message }] of own.entries()) {
      const backOffMs = RETRY_DELAYS_MS[message.attempts - 1] ?? RETRY_DELAYS_MS[0];
      const delayMs = backOffMs * (shares[position] ?? 1);
      const verdict = verdicts[position] ?? { kind: "retry", delayMs };
      if (verdict.kind === "ack") message.ack();
      else message.retry({ delaySeconds: delaySeconds(verdict.delayMs) });
    }
  }
}
