import { MemoryQueues } from "../../src/platform/memory-queues.ts";

export const INGEST = "sluice-ingest";
export const DELIVERIES = "sluice-deliveries";

const MAX_RETRIES = 3;
const CRASH_DELAY_SECONDS = 60;

/**
 * Queues with the retries and dead letter queues of wrangler.toml. Miniflare's never lose, repeat
 * or reorder a message, and cannot skip a 30-minute delay. To do that here, edit `messages`.
 */
export class Queues extends MemoryQueues {
  sentCount = 0;

  /** A producer whose calls pass through `intercept`. */
  binding(queue, intercept) {
    const call = { queue, statements: [] };
    const producer = this.producer(queue);
    return {
      sendBatch: (messages, options) =>
        intercept(call, () => {
          this.sentCount += messages.length;
          return producer.sendBatch(messages, options);
        }),
      metrics: () => intercept(call, producer.metrics),
    };
  }

  /** With no delay given, as the platform does for the messages of a consumer that crashed. */
  retry({ queue, body, attempts }, delaySeconds = CRASH_DELAY_SECONDS) {
    if (attempts <= MAX_RETRIES) this.push(queue, body, delaySeconds, attempts + 1);
    else if (!queue.endsWith("-dlq")) this.push(`${queue}-dlq`, body);
  }
}
