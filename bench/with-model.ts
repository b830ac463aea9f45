import { hang, land } from "./hang.ts";
import { bucketUsage, modelOf, mostCalls, usage } from "./model.ts";

/** What the benchmark can ask of a Worker, by the last part of a path under `/bench/`. */
const ROUTES = {
  /** The calls, rows and bytes so far. */
  usage: ({ env }) => ({ ...usage, ...(env.HAS_BUCKET && bucketUsage) }),
  "most-calls": () => mostCalls,
  /** Runs a statement as another writer would, under the model. */
  sql: ({ env, body }) => modelOf(env, "fetch").DB.prepare(body).run(),
  /** These two take the binding of a database. */
  hang: ({ body }) => hang(body),
  land: ({ body }) => land(body),
  /** Outside the model, and not counted. */
  "is-bucket-empty": async ({ env }) =>
    (await env.PAYLOADS.list({ limit: 1 })).objects.length === 0,
  /** Moves the Worker's clock on by so many milliseconds, and runs the cron. */
  tick({ worker, env, execution, body }) {
    const { now } = Date;
    Date.now = () => now() + Number(body);
    return worker.scheduled({}, modelOf(env, "scheduled"), execution);
  },
};

const ROUTE = new RegExp(`/bench/(${Object.keys(ROUTES).join("|")})$`);

/** Gives a Worker the modelled bindings, and the benchmark's routes. */
export function withModel(worker) {
  return {
    async fetch(request, env, execution) {
      const route = ROUTES[ROUTE.exec(request.url)?.[1]];
      if (!route) return worker.fetch(request, modelOf(env, "fetch"), execution);
      const answer = await route({ worker, env, execution, body: await request.text() });
      return Response.json(answer ?? null);
    },
    queue: (batch, env, execution) => worker.queue(batch, modelOf(env, "queue"), execution),
  };
}
