// The latency model. It runs inside the Worker, around the real bindings of every contender.
//
// 1. Each D1 call (a batch is one call) and each call on a queue binding waits half of the round
//    trip, is made for real, and waits the other half. A call that throws waits too. Size does not
//    matter, and calls may overlap without limit.
// 2. A D1 call that has a writing statement, even one that changes no row or fails, takes a turn
//    between the first wait and the real call. Turns last 5 ms each, never overlap, and are given
//    in order of arrival. Reads take no turn, and wait for none.
// 3. The real call takes its real time on top, outside the turn. Local D1 runs one at a time.
// 4. The turn's 5 ms are added to `meta.duration` and `meta.timings.sql_duration_ms` of the call's
//    first writing statement. The round trip and the wait for a turn are not: D1 reports only the
//    time that it worked.
// 5. A round trip of 0 turns the model off: no waits, no turns, and `meta` as D1 gave it.
// 6. Nothing else is delayed: not HTTP, a message's way to its consumer, `ack` or `retry`.

const TURN_MS = 5;

const STARTS_AS_READ = /^\s*(select|values|pragma|explain)\b/i;
const STARTS_AS_WITH = /^\s*with\b/i;
const WRITING_CLAUSE = /\b(into|delete\s+from|set)\s/i;

const usage = { d1Calls: 0, queueCalls: 0, rowsRead: 0, rowsWritten: 0 };

/** When the last turn that was given out ends. One isolate makes all modelled calls. */
let turnsEndAt = 0;

/**
 * Gives a Worker the modelled bindings, and two routes of the benchmark's. `/bench/usage` has the
 * calls and rows so far. `/bench/sql` runs a statement as another writer would, under the model.
 */
export function withModel(worker) {
  let modelled = null;
  const modelOf = (env) => {
    modelled ??= {
      ...env,
      DB: modelDatabase(env.DB, env.ROUND_TRIP_MS),
      INGEST_QUEUE: modelQueue(env.INGEST_QUEUE, env.ROUND_TRIP_MS),
      DELIVERY_QUEUE: modelQueue(env.DELIVERY_QUEUE, env.ROUND_TRIP_MS),
    };
    return modelled;
  };
  return {
    async fetch(request, env, execution) {
      if (request.url.endsWith("/bench/usage")) return Response.json(usage);
      if (request.url.endsWith("/bench/sql")) {
        const { DB } = modelOf(env);
        return Response.json(await DB.prepare(await request.text()).run());
      }
      return worker.fetch(request, modelOf(env), execution);
    },
    queue: (batch, env, execution) => worker.queue(batch, modelOf(env), execution),
  };
}

function modelQueue(queue: Queue, roundTripMs: number) {
  const call = (method, args) => {
    usage.queueCalls += 1;
    return roundTrip(roundTripMs, () => queue[method](...args));
  };
  return {
    send: (...args) => call("send", args),
    sendBatch: (...args) => call("sendBatch", args),
    metrics: () => call("metrics", []),
  };
}

function modelDatabase(database: D1Database, roundTripMs: number) {
  /** `perform` makes the real call, and gives a result for each statement. */
  function call(statements, perform) {
    usage.d1Calls += 1;
    return roundTrip(roundTripMs, async () => {
      const firstWrite = roundTripMs > 0 ? statements.findIndex(({ text }) => isWrite(text)) : -1;
      if (firstWrite >= 0) await takeTurn();
      const results = await perform();
      for (const [position, { meta }] of results.entries()) {
        if (meta) record(meta, position === firstWrite ? TURN_MS : 0);
      }
      return results;
    });
  }

  class Statement {
    text: string;
    real: D1PreparedStatement;

    constructor(text: string, real: D1PreparedStatement) {
      this.text = text;
      this.real = real;
    }
    bind(...values) {
      return new Statement(this.text, this.real.bind(...values));
    }
    async run() {
      return (await call([this], async () => [await this.real.run()]))[0];
    }
    async all() {
      return (await call([this], async () => [await this.real.all()]))[0];
    }
    /** D1 gives no `meta` here, so these rows are not counted. */
    async raw(options) {
      return (await call([this], async () => [{ rows: await this.real.raw(options) }]))[0].rows;
    }
  }

  return {
    prepare: (text) => new Statement(text, database.prepare(text)),
    batch: (statements) =>
      call(statements, () => database.batch(statements.map(({ real }) => real))),
  };
}

function isWrite(text: string): boolean {
  return STARTS_AS_WITH.test(text) ? WRITING_CLAUSE.test(text) : !STARTS_AS_READ.test(text);
}

function record(meta: D1Meta, addedMs: number): void {
  usage.rowsRead += meta.rows_read;
  usage.rowsWritten += meta.rows_written;
  meta.duration += addedMs;
  if (meta.timings) meta.timings.sql_duration_ms += addedMs;
}

async function roundTrip(ms: number, perform) {
  if (ms === 0) return perform();
  await scheduler.wait(ms / 2);
  try {
    return await perform();
  } finally {
    await scheduler.wait(ms / 2);
  }
}

/** Books a time in place of holding a lock, so that a late timer does not lengthen later turns. */
function takeTurn(): Promise<void> {
  const now = Date.now();
  turnsEndAt = Math.max(turnsEndAt, now) + TURN_MS;
  return scheduler.wait(turnsEndAt - now);
}
