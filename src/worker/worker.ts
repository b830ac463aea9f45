import { ConfigError, refuse } from "../base/errors.ts";
import { hasSeveralDatabases, resolveConfig, type WorkerOptions } from "../define/config.ts";
import { newWorkerState } from "../engine/context.ts";
import { isTenant, TENANT_RULE } from "../formats/tenant.ts";
import type { Platform } from "../platform/invocation.ts";
import { inDatabaseOf } from "../tenants/databases.ts";
import { homeOf } from "../tenants/placement.ts";
import { createContext, workersPlatform } from "./context.ts";
import { tick } from "./cron.ts";
import { createApp } from "./http.ts";
import { problem } from "./problem.ts";
import { consume } from "./queue.ts";

/** The three handlers of a Worker. An existing Worker can call them from its own. */
export interface SluiceWorker {
  fetch(request: Request, env: object, execution: ExecutionContext): Promise<Response>;
  queue(batch: MessageBatch, env: object, execution: ExecutionContext): Promise<void>;
  scheduled(
    controller: ScheduledController,
    env: object,
    execution: ExecutionContext,
  ): Promise<void>;
}

export interface SluiceApp extends SluiceWorker {
  /** The database that holds a tenant's rows, for your own queries. A new tenant is given one. */
  databaseOf(tenant: string, env: object, execution: ExecutionContext): Promise<D1Database>;
}

/**
 * The global event that carries the options of each Worker that is made. By listening for it,
 * `sluice drill` finds the sources however the user's own Worker wraps Sluice's.
 */
export const WORKER_CREATED = "sluice:worker-created";

/**
 * Makes the Worker. A mistake in the options throws here, which fails the deploy.
 *
 * @example
 * export default createWorker({ sources: { readings }, destinations: { accounting } });
 */
export function createWorker(options: WorkerOptions): SluiceApp {
  // Node, where a user's tests may load their Worker, has no global events.
  const global = globalThis as Partial<EventTarget>;
  global.dispatchEvent?.(new CustomEvent(WORKER_CREATED, { detail: options }));
  return buildWorker(options, workersPlatform);
}

export function buildWorker(options: WorkerOptions, platform: Platform): SluiceApp {
  const config = resolveConfig(options);
  const shared = newWorkerState(config);
  const app = createApp(config);
  return {
    async fetch(request, env, execution) {
      try {
        // A route whose path has an id works in the database that made the id.
        const first = createContext(shared, platform, env, execution);
        const context = hasSeveralDatabases(config)
          ? inDatabaseOf(first, new URL(request.url).pathname)
          : first;
        return app.fetch(request, { context }, execution);
      } catch (error) {
        if (error instanceof ConfigError) return problem(refuse("not_configured", error.message));
        throw error;
      }
    },
    queue: async (batch, env, execution) =>
      consume(createContext(shared, platform, env, execution), batch),
    scheduled: async (_controller, env, execution) =>
      tick(createContext(shared, platform, env, execution)),
    async databaseOf(tenant, env, execution) {
      if (!isTenant(tenant)) throw new Error(TENANT_RULE);
      const context = createContext(shared, platform, env, execution);
      const home = await homeOf(context, { kind: "tenant", name: tenant });
      if (!home.ok) throw new Error(home.detail);
      return (env as Record<string, D1Database>)[home.value.db.name] as D1Database;
    },
  };
}
