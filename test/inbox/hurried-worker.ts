// The example app on the real local queues, with each retry's delay skipped on the Worker's clock.
import { options } from "../../src/app/options.ts";
import { workersPlatform } from "../../src/worker/context.ts";
import { buildWorker } from "../../src/worker/worker.ts";

const seen = [];
let skippedMs = 0;

const worker = buildWorker(options, { ...workersPlatform, now: () => Date.now() + skippedMs });

function hurry(queue, message) {
  const sighting = { queue, attempts: message.attempts };
  seen.push(sighting);
  return {
    body: message.body,
    ack: () => message.ack(),
    retry({ delaySeconds }) {
      sighting.delayMinutes = Math.round(delaySeconds / 60);
      skippedMs += delaySeconds * 1000;
      message.retry({ delaySeconds: 0 });
    },
  };
}

export default {
  fetch: (request, ...rest) =>
    request.url.endsWith("/messages") ? Response.json(seen) : worker.fetch(request, ...rest),
  queue: ({ queue, messages }, ...rest) =>
    worker.queue({ queue, messages: messages.map((message) => hurry(queue, message)) }, ...rest),
};
