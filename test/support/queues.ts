/**
 * Queues under the test's clock. The local ones never lose, repeat or reorder a message and cannot
 * skip a 30-minute delay. These follow wrangler.toml, and let a test do all of that.
 */

export const INGEST = "sluice-ingest";
export const DELIVERIES = "sluice-deliveries";

const MAX_RETRIES = 3;
const MAX_BATCH_SIZE = 100;
const CRASH_DELAY_SECONDS = 60;

export class Queues {
  /** Every message not yet acked or in flight. Edit it to lose, repeat or reorder them. */
  messages = [];
  sentCount = 0;
  #now;

  constructor(now: () => number) {
    this.#now = now;
  }

  producer(queue, intercept) {
    const call = { queue, statements: [] };
    return {
      sendBatch: (messages, options) =>
        intercept(call, async () => {
          for (const { body, delaySeconds = options?.delaySeconds } of messages) {
            this.sentCount += 1;
            this.push(queue, structuredClone(body), delaySeconds);
          }
        }),
      metrics: () =>
        intercept(call, async () => ({ backlogCount: this.ready(queue).length, backlogBytes: 0 })),
    };
  }

  push(queue, body, delaySeconds = 0, attempts = 1) {
    this.messages.push({ queue, body, attempts, visibleAt: this.#now() + delaySeconds * 1000 });
  }

  ready(queue?) {
    return this.messages.filter(
      (message) => message.visibleAt <= this.#now() && message.queue === (queue ?? message.queue),
    );
  }

  /** Takes the next batch of visible messages, all of one queue. */
  take(queue = this.ready()[0]?.queue, size = MAX_BATCH_SIZE) {
    const batch = this.ready(queue).slice(0, size);
    this.messages = this.messages.filter((message) => !batch.includes(message));
    return batch;
  }

  /** With no delay given, as the platform does for the messages of a consumer that crashed. */
  retry({ queue, body, attempts }, delaySeconds = CRASH_DELAY_SECONDS) {
    if (attempts <= MAX_RETRIES) this.push(queue, body, delaySeconds, attempts + 1);
    else if (!queue.endsWith("-dlq")) this.push(`${queue}-dlq`, body);
  }

  /** What a consumer is handed for messages that were taken. */
  batchOf(messages) {
    return {
      queue: messages[0].queue,
      messages: messages.map((message) => ({
        id: "message",
        body: message.body,
        attempts: message.attempts,
        ack: () => {},
        retry: (options) => this.retry(message, options?.delaySeconds),
      })),
    };
  }
}
