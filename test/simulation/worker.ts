import { runSeed } from "./seed.ts";

/** `npm run simulate` bundles this, so that a run has D1 as close at hand as a Worker has. */
export default {
  async fetch(request: Request): Promise<Response> {
    return Response.json(await runSeed(Number(new URL(request.url).searchParams.get("seed"))));
  },
};
