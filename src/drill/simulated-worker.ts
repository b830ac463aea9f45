import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import { type Config, resolveConfig, type WorkerOptions } from "../define/config.ts";
import { resolveDatabases } from "../define/database-options.ts";
import { type Context, newWorkerState } from "../engine/context.ts";
import type { Pointer } from "../formats/pointer.ts";
import { isFinal } from "../formats/request.ts";
import { Intake } from "../inbox/receive/intake.ts";
import { receive } from "../inbox/receive/receive.ts";
import { findRequest, type StoredRequest } from "../inbox/requests.ts";
import { MemoryQueues } from "../platform/memory-queues.ts";
import { open } from "../senders/open.ts";
import { createContext, workersPlatform } from "../worker/context.ts";
import { tick } from "../worker/cron.ts";
import { consume } from "../worker/queue.ts";

/** The gap between steps. Longer than a lease and the first retry's delay together. */
const PAUSE_MS = 5 * MINUTE_MS;

/** Work that is unfinished after this many pauses counts as stuck. */
const MAX_PAUSES = 10;

export interface Setup {
  options: WorkerOptions;
  env: Record<string, unknown>;
  /** Who sends to the sources that have tenants. */
  tenant: string;
}

/** The user's sources on a real database, under a clock and a queue that the drill controls. */
export class SimulatedWorker {
  readonly #config: Config;
  readonly #env: object;
  readonly #binding: D1Database;
  readonly #deferred: Promise<unknown>[] = [];
  readonly #requestIds: string[] = [];
  readonly #queues = new MemoryQueues(() => this.#now);
  #now = Date.now();

  constructor({ options, env, tenant }: Setup) {
    const config = resolveConfig(options);
    const { database, ingestQueue, deliveryQueue } = config.bindings;
    // A sample carries no credential, and the drill is not about auth.
    const sources = [...config.sources].map(([name, source]) => {
      const auth = { ...open(), tenantOf: source.auth.tenantOf && (() => tenant) };
      return [name, { ...source, auth }] as const;
    });
    // The drill is given no bucket, even if the Worker names one.
    const bindings = { ...config.bindings, bucket: null };
    // Each database runs the same code, so one is enough.
    const databases = resolveDatabases(undefined, database, config.sources);
    this.#config = { ...config, bindings, databases, sources: new Map(sources) };
    this.#binding = env[database] as D1Database;
    const queue = this.#queues.producer<Pointer>("drill", ({ kind }) => kind === "request");
    // No secret is passed on, so no destination can be called.
    this.#env = { [ingestQueue]: queue, [deliveryQueue]: queue };
  }

  context(binding = this.#binding): Context {
    const platform = {
      ...workersPlatform,
      now: () => this.#now,
      sleep: async (ms: number) => {
        this.#now += ms;
      },
      log: () => {},
    };
    const env = { ...this.#env, [this.#config.bindings.database]: binding };
    return createContext(newWorkerState(this.#config), platform, env, {
      waitUntil: (work) => void this.#deferred.push(work),
    });
  }

  async post(name: string, request: Request): Promise<void> {
    const source = this.#config.sources.get(name);
    const result =
      source && (await receive(this.context(), () => new Intake(), { name, source, request }));
    if (!result?.ok) throw new Error(`A part of the sample was refused. ${result?.detail}`);
    if ("requestId" in result.value) this.#requestIds.push(result.value.requestId);
    await this.#finishDeferred();
  }

  /**
   * Runs the consumer once. It crashes when D1 has run `calls` calls, before the last one returns.
   * Returns false if it finished in fewer calls.
   */
  async crashAfter(calls: number): Promise<boolean> {
    let made = 0;
    const batch = async (statements: D1PreparedStatement[]): Promise<D1Result[]> => {
      const results = ++made <= calls ? await this.#binding.batch(statements) : [];
      if (made < calls) return results;
      throw new Error("The drill crashed the consumer.");
    };
    const crashing = { prepare: (query: string) => this.#binding.prepare(query), batch };
    await this.#consume(this.context(crashing as D1Database));
    return made >= calls;
  }

  /** Processes all that is due, and then moves the clock on by one pause. */
  async drain(): Promise<void> {
    while (this.#queues.ready().length > 0) {
      await this.#consume(this.context());
    }
    this.#now += PAUSE_MS;
  }

  /** Runs the cron and the consumer until no request has work left, and returns the requests. */
  async settle(): Promise<StoredRequest[]> {
    for (let pauses = 0; ; pauses++) {
      await tick(this.context());
      await this.#finishDeferred();
      await this.drain();
      const { db } = this.context();
      const found = await Promise.all(this.#requestIds.map((id) => findRequest(db, id)));
      const requests = found.flatMap((request) => request ?? []);
      const busy = requests.find(({ status }) => !isFinal(status) && status !== "waiting");
      if (!busy) return requests;
      if (pauses < MAX_PAUSES && busy.failures < 2) continue;
      throw new Error(`Processing fails. ${messageOf(busy.attempts.at(-1)?.error ?? busy.status)}`);
    }
  }

  async #consume(context: Context): Promise<void> {
    await consume(context, this.#queues.batchOf(this.#queues.take()));
    await this.#finishDeferred();
  }

  async #finishDeferred(): Promise<void> {
    while (this.#deferred.length > 0) await Promise.allSettled(this.#deferred.splice(0));
  }
}
