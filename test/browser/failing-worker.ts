// The example app on the real clock and queues. Its accounting system is down, and its CRM is choosy.
import { options } from "../../src/app/options.ts";
import { workersPlatform } from "../../src/worker/context.ts";
import { buildWorker } from "../../src/worker/worker.ts";

async function answer(request: Request): Promise<Response> {
  if (request.url.includes("accounting")) return new Response("Down", { status: 500 });
  if (request.url.includes("locked")) return new Response("Locked", { status: 422 });
  return Response.json({ noId: true });
}

export default buildWorker(options, {
  ...workersPlatform,
  fetch: answer,
});
