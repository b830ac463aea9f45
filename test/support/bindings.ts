/** Wrappers around bindings, through which a test sees, delays or fails each call. */

import { type Call, type CallMatcher, effectOf } from "./calls.ts";

/** Runs in place of each call. `proceed` makes the real one. */
export type Interceptor = (call: Call, proceed: () => Promise<unknown>) => Promise<unknown>;

export const passThrough: Interceptor = (_call, proceed) => proceed();

/** Real D1, metered. Sluice makes every call as a batch. */
export function wrapDatabase(database: D1Database, intercept: Interceptor, usage, name = "DB") {
  return {
    prepare: (text) => ({
      bind: (...values) => ({
        effect: effectOf(text),
        statement: database.prepare(text).bind(...values),
      }),
    }),
    batch: (bound) =>
      intercept({ database: name, statements: bound.map(({ effect }) => effect) }, async () => {
        usage.calls += 1;
        const results = await database.batch(bound.map(({ statement }) => statement));
        for (const { meta } of results) {
          usage.rowsRead += meta.rows_read;
          usage.rowsWritten += meta.rows_written;
          // Chunks are sized by it, and a test must not depend on the machine's speed.
          meta.duration = 0;
        }
        return results;
      }),
  };
}

/** A real bucket, metered. A get has read its body by the time that it returns. */
export function wrapBucket(bucket: R2Bucket, intercept: Interceptor, usage) {
  const wrap =
    (method: string, finish = async (answer) => answer) =>
    (first, ...rest) => {
      const key = first?.prefix ?? [first].flat()[0];
      return intercept({ bucket: { method, key }, statements: [] }, async () => {
        usage[method] += 1;
        return finish(await bucket[method](first, ...rest));
      });
    };
  return {
    put: wrap("put"),
    head: wrap("head"),
    list: wrap("list"),
    delete: wrap("delete"),
    get: wrap("get", async (object) => {
      const bytes = await object?.arrayBuffer();
      usage.bytesRead += bytes?.byteLength ?? 0;
      return object && { arrayBuffer: async () => bytes };
    }),
  };
}

/** Fails the next `times` calls that match, before they take effect or after. */
export function failing(
  matches: CallMatcher,
  { when = "before", times = 1, error = "D1_ERROR: Network connection lost." } = {},
): Interceptor {
  let left = times;
  return async (call, proceed) => {
    if (left === 0 || !matches(call)) return proceed();
    left -= 1;
    if (when === "after") await proceed();
    throw new Error(error);
  };
}

/** Holds the next call that matches, after `skip` others, until `release`. Never is a crash. */
export function holding(matches: CallMatcher, { skip = 0 } = {}) {
  const reached = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  let seen = 0;
  const intercept: Interceptor = async (call, proceed) => {
    if (matches(call) && seen++ === skip) {
      reached.resolve();
      await released.promise;
    }
    return proceed();
  };
  return { intercept, reached: reached.promise, release: released.resolve };
}
