import { type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import { bringRequestsForward } from "../../inbox/sweep/bring-forward.ts";
import { findEndpoint } from "../../outbox/call.ts";
import { bringForward } from "../../outbox/deliveries.ts";
import { closeBreaker, selectDestinationStates, stateIn } from "../../outbox/destinations.ts";
import { allowedPerSecond } from "../../outbox/rules/circuit-breaker.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import type { Subject } from "../../platform/counters.ts";
import { abortIf, type Statement } from "../../platform/database.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { wakeHeldReplays } from "../../replay/consume.ts";
import { type Answers, inEach } from "../../tenants/databases.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { askAll, unreachableFields, unreachableIn } from "../databases.ts";
import { databasesOfSubject, subjectFields } from "./pause.ts";

/** Rows in one transaction. Each request also takes a queue message. */
const MAX_BROUGHT_FORWARD = { source: 2000, destination: 5000 };

export const triedSchema = z.object({
  ...subjectFields,
  broughtForward: z.int().describe("Retrying requests or deliveries that are now due."),
  endedBackOff: z.boolean().describe("The destination was being held back, and no longer is."),
  hasMore: z.boolean().describe("There may be more than one call takes. Repeat it."),
  ...unreachableFields,
});

type Tried = Pick<z.infer<typeof triedSchema>, "broughtForward" | "endedBackOff" | "hasMore">;

interface Readiness {
  isBackedOff: boolean;
  hasRetries: boolean;
}

/**
 * Ends a destination's back-off, and makes its retries, or those of a source, due at once. With
 * neither to do, it is no change and has no audit row.
 */
export async function tryNow(
  context: Context,
  { kind, name, ...change }: Change & Subject,
): Promise<Result<z.infer<typeof triedSchema>>> {
  const ready = await checkReady(context, { kind, name });
  if (!ready.ok) return ready;
  const { byDatabase, failed } = ready.value;
  const tried = await inEach([...byDatabase.keys()], (own) =>
    tryIn(own, { kind, name, ...change }, byDatabase.get(own)?.isBackedOff ?? false),
  );
  const parts = tried.answered.map(({ value }) => value);
  return ok({
    kind,
    name,
    broughtForward: parts.reduce((sum, { broughtForward }) => sum + broughtForward, 0),
    endedBackOff: parts.some(({ endedBackOff }) => endedBackOff),
    hasMore: parts.some(({ hasMore }) => hasMore),
    ...unreachableIn({ failed: [...failed, ...tried.failed] }),
  });
}

async function tryIn(
  context: Context,
  { kind, name, ...change }: Change & Subject,
  isBackedOff: boolean,
): Promise<Tried> {
  const now = context.now();
  const limit = MAX_BROUGHT_FORWARD[kind];
  const committed = await commitChange<Pick<Pointer, "id" | "generation">>(
    context,
    { ...change, action: "try_now", subject: `${kind} ${name}` },
    [
      ...(isBackedOff ? [] : [abortIf(sql`NOT ${hasWaitingRetry({ kind, name }, now)}`)]),
      ...(kind === "source"
        ? [bringRequestsForward(name, now, limit)]
        : [closeBreaker(name), bringForward(name, now, limit)]),
    ],
  );
  if (!committed.ok) return { broughtForward: 0, endedBackOff: false, hasMore: false };
  const due = committed.value;
  if (kind === "destination") await wakeDestination(context, name);
  else
    await dispatch(
      context,
      due.map((request) => pointerTo("request", request)),
    );
  if (kind === "source") await wakeHeldReplays(context);
  return { broughtForward: due.length, endedBackOff: isBackedOff, hasMore: due.length === limit };
}

/** Says what there is to try. It refuses where a try could not run, which would be an empty promise. */
export async function checkReady(
  context: Context,
  subject: Subject,
): Promise<
  Result<Readiness & { byDatabase: Map<Context, Readiness>; failed: Answers<unknown>["failed"] }>
> {
  const databases = await databasesOfSubject(context, subject);
  const answers = databases.ok
    ? await askAll(databases.value, (own) => readinessIn(own, subject))
    : databases;
  if (!answers.ok) return answers;
  const byDatabase = new Map<Context, Readiness>();
  for (const { context: own, value } of answers.value.answered) {
    if (!value.ok) return value;
    byDatabase.set(own, value.value);
  }
  return ok({
    isBackedOff: byDatabase.values().some(({ isBackedOff }) => isBackedOff),
    hasRetries: byDatabase.values().some(({ hasRetries }) => hasRetries),
    byDatabase,
    failed: answers.value.failed,
  });
}

async function readinessIn(context: Context, { kind, name }: Subject): Promise<Result<Readiness>> {
  const now = context.now();
  const [paused, called, [waiting]] = await context.db.batch([
    selectPaused(kind),
    selectDestinationStates(name)[1],
    sql`SELECT ${hasWaitingRetry({ kind, name }, now)} AS found` as Statement<{ found: number }>,
  ]);
  const { paused: isPaused, breaker } = stateIn([paused, called], name);
  if (isPaused) return refuse("conflict", `The ${kind} is paused. Resume it first.`);
  const hasRetries = Boolean(waiting?.found);
  if (kind === "source") return ok({ isBackedOff: false, hasRetries });
  const endpoint = await findEndpoint(context, name);
  if (!endpoint.ok) return refuse("conflict", endpoint.detail);
  const isBackedOff = breaker.notBefore > now || Number.isFinite(allowedPerSecond(breaker, now));
  return ok({ isBackedOff, hasRetries });
}

function hasWaitingRetry({ kind, name }: Subject, now: number): SQL {
  const own =
    kind === "source"
      ? sql`sluice_requests INDEXED BY sluice_requests_status WHERE source = ${name}`
      : sql`sluice_deliveries INDEXED BY sluice_deliveries_retry WHERE destination = ${name}`;
  return sql`EXISTS (SELECT 1 FROM ${own} AND status = 'retrying' AND not_before > ${now})`;
}
