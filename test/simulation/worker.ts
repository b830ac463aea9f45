import { runJourney } from "./journey.ts";
import { runSeed } from "./seed.ts";

/**
 * `npm run simulate` bundles this, so that a run has D1 as close at hand as a Worker has.
 * It runs `?seed=NUMBER`, or else a short journey with no fault.
 */
export default {
  async fetch(request: Request): Promise<Response> {
    const seed = new URL(request.url).searchParams.get("seed");
    return Response.json(await (seed ? runSeed(Number(seed)) : runJourney()));
  },
};
