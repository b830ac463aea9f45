// The example app on the real clock and queues, with a route that first plays an hour of history.
import { options } from "../../src/app/options.ts";
import { workersPlatform } from "../../src/worker/context.ts";
import { buildWorker } from "../../src/worker/worker.ts";
import { playBusyHour } from "./busy-hour.ts";

const worker = buildWorker(options, {
  ...workersPlatform,
  fetch: async () => Response.json({ booked: true, id: "c1" }),
});

export default {
  ...worker,
  async fetch(request, env, execution) {
    if (!request.url.endsWith("/busy-hour")) return worker.fetch(request, env, execution);
    return Response.json(await playBusyHour(env));
  },
};
