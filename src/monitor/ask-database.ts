import { messageOf } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { TIMED_OUT, within } from "../platform/deadline.ts";
import { everyDatabase, inEach } from "../tenants/databases.ts";

/** Prometheus gives up on a scrape after ten seconds. */
export const READ_PATIENCE_MS = 8 * SECOND_MS;

/**
 * With a bucket, intake outlives D1, so monitoring must too: a read that fails or hangs gives
 * undefined. Without one there is nothing else to show, and the read is left as it is.
 */
export async function askDatabase<Value extends object>(
  context: Context,
  read: Promise<Value>,
  patienceMs = READ_PATIENCE_MS,
): Promise<Value | undefined> {
  if (!context.bucket) return read;
  try {
    const answer = await within(context, patienceMs, read);
    if (answer !== TIMED_OUT) return answer;
    context.log({ event: "database_unreachable", reason: "D1 did not answer in time." });
  } catch (error) {
    context.log({ event: "database_unreachable", reason: messageOf(error) });
  }
  return undefined;
}

/** What each database gave, in their order. */
type Readings<Value> = Promise<{ context: Context; value: Value | undefined }[]>;

/** Of several databases, one that is away hides no other. A Worker's only one is waited for. */
export async function readEach<Value extends object>(
  context: Context,
  read: (context: Context) => Promise<Value>,
): Readings<Value> {
  const { answered } = await inEach(everyDatabase(context), read);
  return everyDatabase(context).map((own) => ({
    context: own,
    value: answered.find((answer) => answer.context.db.number === own.db.number)?.value,
  }));
}

/** As `readEach`, but a Worker's only database is asked as `askDatabase` does. */
export async function askDatabases<Value extends object>(
  context: Context,
  read: (context: Context) => Promise<Value>,
): Readings<Value> {
  if (hasSeveralDatabases(context.config)) return readEach(context, read);
  return [{ context, value: await askDatabase(context, read(context)) }];
}
