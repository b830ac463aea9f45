// The example app with its `processing` options taken from a variable, and its use of D1 counted.
import { options } from "../src/app/options.ts";
import { createWorker } from "../src/sluice.ts";
import { passThrough, wrapDatabase } from "../test/support/bindings.ts";

const usage = { calls: 0, rowsRead: 0, rowsWritten: 0 };
let worker = null;

function handle(handler, event, env, execution) {
  worker ??= createWorker({ ...options, processing: env.PROCESSING });
  return worker[handler](
    event,
    { ...env, DB: wrapDatabase(env.DB, passThrough, usage) },
    execution,
  );
}

export default {
  fetch: (request, ...rest) =>
    request.url.endsWith("/usage") ? Response.json(usage) : handle("fetch", request, ...rest),
  queue: (batch, ...rest) => handle("queue", batch, ...rest),
};
