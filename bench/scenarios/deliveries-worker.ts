// A Worker whose events each owe one call, with the destination's options taken from a variable.
import { z } from "zod";
import { bearer, createWorker, destination, source } from "../../src/sluice.ts";
import { withModel } from "../model.ts";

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

export default withModel({
  fetch: (request, env, execution) => workerFor(env).fetch(request, env, execution),
  queue: (batch, env, execution) => workerFor(env).queue(batch, env, execution),
});
