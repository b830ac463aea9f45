// A Worker whose events each owe one call, with the destination's options taken from a variable.
import { z } from "zod";
import { bearer, createWorker, destination, source } from "../../src/sluice.ts";
import { withModel } from "../with-model.ts";

let worker = null;

function workerFor(env) {
  if (worker) return worker;
  const api = destination({ url: "API_URL", unsigned: true, ...env.DESTINATION });
  const events = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({ id: z.int(), orderKey: z.int().optional() }),
    event: { id: "id" },
    handle: ({ id, orderKey }) => api.send({ id }, { orderKey }),
  });
  worker = createWorker({ sources: { events }, destinations: { api } });
  return worker;
}

/** With `RELAY_URL`, each batch of deliveries comes back as a request, and so as its own invocation. */
export default withModel({
  async fetch(request, env, execution) {
    if (!request.url.endsWith("/bench/consume"))
      return workerFor(env).fetch(request, env, execution);
    const { queue, bodies } = await request.json();
    let retries = 0;
    const messages = bodies.map((body) => ({
      body,
      attempts: 1,
      ack() {},
      retry: () => retries++,
    }));
    await workerFor(env).queue({ queue, messages }, env, execution);
    return Response.json({ retries });
  },
  async queue(batch, env, execution) {
    const { queue, messages } = batch;
    if (!env.RELAY_URL || queue !== "sluice-deliveries") {
      return workerFor(env).queue(batch, env, execution);
    }
    const body = JSON.stringify({ queue, bodies: messages.map((message) => message.body) });
    await fetch(env.RELAY_URL, { method: "POST", body });
  },
});
