import { messageOf, refuse } from "../base/errors.ts";
import { problem } from "../worker/problem.ts";
import { createdWorkers } from "../worker/worker.ts";
import { drill } from "./drill.ts";

/**
 * The Worker that `sluice drill` runs, bundled after the user's own module. It is never deployed.
 * It takes the sample as the body of `POST /SOURCE`.
 */
export default {
  async fetch(request: Request, env: Record<string, unknown>): Promise<Response> {
    const source = decodeURIComponent(new URL(request.url).pathname.slice(1)).toLowerCase();
    const all = createdWorkers();
    const options = all.find(({ sources }) => Object.hasOwn(sources, source)) ?? all[0];
    if (!options) {
      const detail = "Loading the Worker's `main` did not call this package's createWorker().";
      return problem(refuse("not_found", detail));
    }
    try {
      const report = await drill(options, env, { source, request });
      return report.ok ? Response.json(report.value) : problem(report);
    } catch (error) {
      return problem(refuse("conflict", `The drill could not run. ${messageOf(error)}`));
    }
  },
};
