import { runJourney, runSpooledJourney } from "./journey.ts";
import { runSeed } from "./seed.ts";

/**
 * `npm run simulate` bundles this, so that a run has D1 as close at hand as a Worker has.
 * It runs `?seed=NUMBER`, or else two short journeys that need no safeguard.
 */
export default {
  async fetch(request: Request): Promise<Response> {
    const seed = new URL(request.url).searchParams.get("seed");
    if (seed) return Response.json(await runSeed(Number(seed)));
    const plain = await runJourney();
    return Response.json(plain.failure === null ? await runSpooledJourney() : plain);
  },
};
