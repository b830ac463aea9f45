import { SECOND_MS } from "../base/time.ts";

/** As in wrangler.toml, and the most that Cloudflare allows. */
const MAX_BATCH_SIZE = 100;

export interface QueuedMessage {
  queue: string;
  body: unknown;
  attempts: number;
  visibleAt: number;
}

/** Stands in for Cloudflare Queues under the caller's clock. A deployed Worker never uses it. */
export class MemoryQueues {
  /** Every message that no consumer has taken. */
  messages: QueuedMessage[] = [];
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  /** A binding that sends to `queue`. It drops each message that `keeps` refuses. */
  producer<Body>(queue: string, keeps = (_body: Body): boolean => true) {
    return {
      sendBatch: async (
        messages: readonly MessageSendRequest<Body>[],
        options?: QueueSendBatchOptions,
      ): Promise<void> => {
        for (const { body, delaySeconds = options?.delaySeconds } of messages) {
          if (keeps(body)) this.push(queue, structuredClone(body), delaySeconds);
        }
      },
      metrics: async () => ({ backlogCount: this.ready(queue).length, backlogBytes: 0 }),
    };
  }

  push(queue: string, body: unknown, delaySeconds = 0, attempts = 1): void {
    const visibleAt = this.#now() + delaySeconds * SECOND_MS;
    this.messages.push({ queue, body, attempts, visibleAt });
  }

  /** The messages that are due, of one queue or of all. */
  ready(queue?: string): QueuedMessage[] {
    return this.messages.filter(
      (message) => message.visibleAt <= this.#now() && message.queue === (queue ?? message.queue),
    );
  }

  /** Takes the next batch of messages that are due, all of one queue. */
  take(queue = this.ready()[0]?.queue, size = MAX_BATCH_SIZE): QueuedMessage[] {
    const batch = this.ready(queue).slice(0, size);
    this.messages = this.messages.filter((message) => !batch.includes(message));
    return batch;
  }

  /** Never at once, or a message that is always retried would keep a queue from draining. */
  retry({ queue, body, attempts }: QueuedMessage, delaySeconds?: number): void {
    this.push(queue, body, delaySeconds || 1, attempts + 1);
  }

  /** What a consumer is given for messages that were taken. */
  batchOf(taken: readonly QueuedMessage[]): MessageBatch {
    const messages = taken.map((message, position) => ({
      id: String(position),
      timestamp: new Date(message.visibleAt),
      body: message.body,
      attempts: message.attempts,
      ack: () => {},
      retry: (options?: QueueRetryOptions) => this.retry(message, options?.delaySeconds),
    }));
    return {
      queue: taken[0]?.queue ?? "",
      messages,
      metadata: { metrics: { backlogCount: 0, backlogBytes: 0 } },
      ackAll: () => {},
      retryAll(options) {
        for (const message of messages) message.retry(options);
      },
    };
  }
}
