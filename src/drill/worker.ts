import { messageOf, refuse } from "../base/errors.ts";
import type { WorkerOptions } from "../define/config.ts";
import { problem } from "../worker/problem.ts";
import { WORKER_CREATED } from "../worker/worker.ts";
import { drill } from "./drill.ts";

/** The options of each Worker that the user's module makes as it loads. */
const workers: WorkerOptions[] = [];

(globalThis as unknown as EventTarget).addEventListener(WORKER_CREATED, (event) => {
  workers.push((event as CustomEvent<WorkerOptions>).detail);
});

export interface DrillInput {
  source: string;
  tenant?: string;
  body: string;
  headers: Record<string, string>;
}

/**
 * The Worker that `sluice drill` runs, which must load before the user's own module. It is never deployed.
 * It takes a list of `DrillInput` as JSON.
 */
export default {
  async fetch(request: Request, env: Record<string, unknown>): Promise<Response> {
    const inputs = (await request.json<DrillInput[]>()).map(
      ({ source, tenant, body, headers }) => ({
        source: source.toLowerCase(),
        tenant,
        request: new Request(request.url, { method: "POST", body, headers }),
      }),
    );
    const hasAll = ({ sources }: WorkerOptions): boolean =>
      inputs.every(({ source }) => Object.hasOwn(sources, source));
    const options = workers.find(hasAll) ?? workers[0];
    if (!options) {
      const detail = "Loading the Worker's `main` did not call this package's createWorker().";
      return problem(refuse("not_found", detail));
    }
    try {
      const report = await drill(options, env, inputs);
      return report.ok ? Response.json(report.value) : problem(report);
    } catch (error) {
      return problem(refuse("conflict", `The drill could not run. ${messageOf(error)}`));
    }
  },
};
