// The latency model. It runs inside the Worker, around the real bindings of every contender.
//
// 1. Each D1 call (a batch is one call) and each call on a queue binding waits half of the round
//    trip, is made for real, and waits the other half. A call that throws waits too. Size does not
//    matter, and calls may overlap without limit.
// 2. A D1 call that has a writing statement, even one that changes no row or fails, takes a turn
//    between the first wait and the real call. Turns last 5 ms each, never overlap in one
//    database, and are given in order of arrival. Reads take no turn, and wait for none.
// 3. The real call takes its real time on top, outside the turn. Local D1 runs one at a time.
// 4. The turn's 5 ms are added to `meta.duration` and `meta.timings.sql_duration_ms` of the call's
//    first writing statement. The round trip and the wait for a turn are not: D1 reports only the
//    time that it worked.
// 5. A call to the bucket waits likewise, but for the times below, whatever the round trip is.
// 6. A round trip of 0 turns the model off: no waits, no turns, and `meta` as D1 gave it.
// 7. If `ROW_MS` is set, a database's thread is its bottleneck. Reads take a turn too, and a call
//    keeps the thread for that much longer for each row that it wrote, which `meta` reports too.
// 8. Nothing else is delayed: not HTTP, a message's way to its consumer, `ack` or `retry`.

import { unlessHung } from "./hang.ts";

const TURN_MS = 5;

/** R2's users report 250 to 450 ms for a put. */
const PUT_MS = 300;

/** A get, head, list or delete. An assumption: none of them has to store a body durably. */
const OTHER_BUCKET_CALL_MS = 100;

/** An assumption too: 50 MB a second for each put or get. */
const BUCKET_BYTES_PER_MS = 50_000;

const STARTS_AS_READ = /^\s*(select|values|pragma|explain)\b/i;
const STARTS_AS_WITH = /^\s*with\b/i;
const WRITING_CLAUSE = /\b(into|delete\s+from|set)\s/i;

export const usage = { d1Calls: 0, queueCalls: 0, rowsRead: 0, rowsWritten: 0 };

export const bucketUsage = { puts: 0, gets: 0, lists: 0, deletes: 0, bytesPut: 0, bytesGot: 0 };

/** The most calls to D1 and the bucket that one invocation of each handler has made. */
export const mostCalls = { fetch: 0, queue: 0, scheduled: 0 };

/** When each database's last turn ends, by its binding. One isolate makes all modelled calls. */
const turnsEndAt = new Map<string, number>();

/** The bindings for one invocation. It has the bucket only if `HAS_BUCKET` says so. */
export function modelOf(env, handler: keyof typeof mostCalls) {
  const roundTripMs = env.ROUND_TRIP_MS;
  let calls = 0;
  const count = () => {
    calls += 1;
    mostCalls[handler] = Math.max(mostCalls[handler], calls);
  };
  const databases = Object.keys(env)
    .filter((binding) => env[binding]?.prepare)
    .map((binding) => [binding, modelDatabase(binding, env, count)]);
  return {
    ...env,
    ...Object.fromEntries(databases),
    PAYLOADS: env.HAS_BUCKET ? modelBucket(env.PAYLOADS, roundTripMs > 0, count) : undefined,
    INGEST_QUEUE: modelQueue(env.INGEST_QUEUE, roundTripMs),
    DELIVERY_QUEUE: modelQueue(env.DELIVERY_QUEUE, roundTripMs),
  };
}

function modelBucket(bucket: R2Bucket, isDelayed: boolean, count: () => void) {
  const call = (kind, perform, { ms = OTHER_BUCKET_CALL_MS, bytes = 0 } = {}) => {
    count();
    bucketUsage[kind] += 1;
    return roundTrip(isDelayed ? ms + bytes / BUCKET_BYTES_PER_MS : 0, perform);
  };
  return {
    put(key, body, options) {
      bucketUsage.bytesPut += body.length;
      return call("puts", () => bucket.put(key, body, options), { ms: PUT_MS, bytes: body.length });
    },
    /** Sluice always names a range. */
    get(key, options) {
      bucketUsage.bytesGot += options.range.length;
      return call("gets", () => bucket.get(key, options), { bytes: options.range.length });
    },
    /** It counts as a get, which has the same price. */
    head: (key) => call("gets", () => bucket.head(key)),
    list: (options) => call("lists", () => bucket.list(options)),
    delete: (keys) => call("deletes", () => bucket.delete(keys)),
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

function modelDatabase(binding: string, env, count: () => void) {
  const { [binding]: database, ROUND_TRIP_MS: roundTripMs, ROW_MS: rowMs = 0 } = env;

  /** `perform` makes the real call, and gives a result for each statement. */
  function call(statements, perform) {
    count();
    usage.d1Calls += 1;
    const work = async () => {
      const firstWrite = roundTripMs > 0 ? statements.findIndex(({ text }) => isWrite(text)) : -1;
      if (firstWrite >= 0 || rowMs > 0) await takeTurn(binding, firstWrite >= 0 ? TURN_MS : 0);
      const results = await perform();
      let rowsMs = 0;
      for (const [position, { meta }] of results.entries()) {
        if (!meta) continue;
        rowsMs += meta.rows_written * rowMs;
        record(meta, (position === firstWrite ? TURN_MS : 0) + meta.rows_written * rowMs);
      }
      if (rowsMs > 0) await takeTurn(binding, rowsMs);
      return results;
    };
    return roundTrip(roundTripMs, () => unlessHung(binding, work));
  }

  return {
    prepare: (text) => new Statement(text, database.prepare(text), call),
    batch: (statements) =>
      call(statements, () => database.batch(statements.map(({ real }) => real))),
  };
}

class Statement {
  text: string;
  real: D1PreparedStatement;
  #call;

  constructor(text: string, real: D1PreparedStatement, call) {
    this.text = text;
    this.real = real;
    this.#call = call;
  }
  bind(...values) {
    return new Statement(this.text, this.real.bind(...values), this.#call);
  }
  async run() {
    return (await this.#call([this], async () => [await this.real.run()]))[0];
  }
  async all() {
    return (await this.#call([this], async () => [await this.real.all()]))[0];
  }
  /** D1 gives no `meta` here, so these rows are not counted. */
  async raw(options) {
    return (await this.#call([this], async () => [{ rows: await this.real.raw(options) }]))[0].rows;
  }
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
function takeTurn(binding: string, ms: number): Promise<void> {
  const now = Date.now();
  const endsAt = Math.max(turnsEndAt.get(binding) ?? 0, now) + ms;
  turnsEndAt.set(binding, endsAt);
  return scheduler.wait(endsAt - now);
}
