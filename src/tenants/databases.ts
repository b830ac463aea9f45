import { sql } from "drizzle-orm";
import { messageOf } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { databaseOfId } from "../formats/id.ts";
import { TIMED_OUT, within } from "../platform/deadline.ts";
import type { Outage } from "../platform/outage.ts";
import { readDirectoryOnce } from "./placement.ts";

/** An invocation has six connections. It also bounds the payloads that are held at once. */
export const MAX_AT_ONCE = 5;

/** How long a database may leave an operator's call unanswered. A count can take a few seconds. */
const OPERATOR_PATIENCE_MS = 5 * SECOND_MS;

/** As long as `waitUntil` lasts after a response. Work that is cut off then counts as a crash. */
const WIND_UP_MS = 30 * SECOND_MS;

export function everyDatabase(context: Context): Context[] {
  return context.config.databases.bindings.map((_, number) => context.inDatabase(number));
}

/** The database that made an id, or the first id in a path. */
export function inDatabaseOf(context: Context, id: string): Context {
  return context.inDatabase(databaseOfId(id));
}

export interface Answers<Value> {
  /** In the order in which the databases were given. */
  answered: { context: Context; value: Value }[];
  /** Those that failed, or fell silent. Their work may yet take effect. */
  failed: { context: Context; reason: string }[];
}

/**
 * Does some work in each of these databases, a few at a time, so that none holds up the others. A
 * Worker with one database waits for it however long it takes, and gets its errors as they are.
 */
export async function inEach<Value>(
  contexts: readonly Context[],
  work: (context: Context) => Promise<Value>,
  patienceMs = OPERATOR_PATIENCE_MS,
): Promise<Answers<Value>> {
  const [only] = contexts;
  if (only && !hasSeveralDatabases(only.config)) {
    return { answered: [{ context: only, value: await work(only) }], failed: [] };
  }
  if (only) await readDirectoryOnce(only);
  const answers: Answers<Value> = { answered: [], failed: [] };
  const waiting = contexts.values();
  const takeNext = async (): Promise<void> => {
    for (const context of waiting) {
      try {
        // An invocation waits for a silent database once.
        if (context.db.isAbandoned) throw new Error(`${context.db.name} did not answer.`);
        const value = await unlessSilent(context, work(context), patienceMs);
        answers.answered.push({ context, value });
      } catch (error) {
        const reason = messageOf(error);
        context.log({ event: "database_failed", reason });
        answers.failed.push({ context, reason });
      }
    }
  };
  await Promise.all(Array.from({ length: MAX_AT_ONCE }, takeNext));
  for (const list of [answers.answered, answers.failed]) {
    list.sort((a, b) => contexts.indexOf(a.context) - contexts.indexOf(b.context));
  }
  return answers;
}

/** Waits for work as long as its database keeps answering. Otherwise it leaves it to wind up. */
async function unlessSilent<Value>(
  context: Context,
  work: Promise<Value>,
  patienceMs: number,
): Promise<Value> {
  const { db } = context;
  const silence = Promise.withResolvers<typeof TIMED_OUT>();
  let cancel: (() => void) | undefined;
  const restart = (): void => {
    cancel?.();
    if (db.openCalls > 0) cancel = context.startTimer(patienceMs, () => silence.resolve(TIMED_OUT));
  };
  db.listeners.add(restart);
  restart();
  try {
    const value = await Promise.race([work, silence.promise]);
    if (value !== TIMED_OUT) return value;
  } finally {
    db.listeners.delete(restart);
    cancel?.();
  }
  db.isAbandoned = true;
  context.silence.noteFailure(context.now());
  // It may only be slow.
  db.listeners.add(() => context.silence.end());
  context.defer(within(context, WIND_UP_MS, work).catch(() => {}));
  throw new Error(`${db.name} did not answer within ${patienceMs / SECOND_MS} s.`);
}

/** Whether a database is known not to answer. Now and then it is asked again, in the background. */
export function isSilent(context: Context, silence: Outage, patienceMs: number): boolean {
  const { db } = context;
  if (!silence.isKnown(context.now())) return false;
  if (silence.claimProbe(context.now())) {
    // An error is an answer too, and holds up nothing.
    const probing = db.all(sql`SELECT 1`).catch(() => {});
    const note = (answer: unknown): void =>
      answer === TIMED_OUT ? silence.noteFailure(context.now()) : silence.end();
    context.defer(within(context, patienceMs, probing).then(note));
  }
  return true;
}
