// The example app, with two of its options taken from variables.
import { options } from "../../src/app/options.ts";
import { createWorker } from "../../src/sluice.ts";
import { withModel } from "../with-model.ts";

let worker = null;

function workerFor(env) {
  worker ??= createWorker({ ...options, processing: env.PROCESSING, databases: env.DATABASES });
  return worker;
}

export default withModel({
  fetch: (request, env, execution) => workerFor(env).fetch(request, env, execution),
  queue: (batch, env, execution) => workerFor(env).queue(batch, env, execution),
  scheduled: (controller, env, execution) => workerFor(env).scheduled(controller, env, execution),
});
