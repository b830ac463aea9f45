import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { classify } from "../platform/failures.ts";
import { type Backlog, backlogIn, readBacklog, selectBacklog } from "./backlog.ts";
import type { Endpoint } from "./call.ts";
import { claimDue, selectClaimed } from "./claim.ts";
import type { DeliveryWithBody } from "./deliveries.ts";
import { advanceOrder } from "./order.ts";
import { type Call, recordOf } from "./record-calls.ts";
import { limitsOf } from "./rules/limits.ts";

/** An answer that goes unrecorded costs a repeated call or an operator's time, so D1 gets more tries. */
const RECORD_PAUSES_MS = [0, SECOND_MS];

interface Step {
  endpoint: Endpoint;
  /** As the step before left it. */
  backlog: Backlog;
  calls: readonly Call[];
  /** The consumer has no other call to the destination in flight. */
  isLast: boolean;
  /** The most deliveries to claim. */
  count: number;
}

interface Stepped {
  claimed: DeliveryWithBody[];
  backlog: Backlog;
}

/** Records some answers, claims the next deliveries and reads the backlog, in one call to D1. */
export async function takeStep(context: Context, step: Step): Promise<Stepped> {
  const claimId = context.newId();
  try {
    return await commitStep(context, step, claimId);
  } catch (error) {
    // It may have committed, so further tries claim no more, and only look for this claim.
    const stepped = await repeatStep(context, { ...step, count: 0 }, claimId, error);
    // A turn that went on from here would ask a failing D1 for the same claim at full speed.
    if (step.calls.length === 0 && stepped.claimed.length === 0) throw error;
    return stepped;
  }
}

async function repeatStep(
  context: Context,
  step: Step,
  claimId: string,
  firstError: unknown,
): Promise<Stepped> {
  const pausesMs = [...RECORD_PAUSES_MS];
  let rest = step;
  let failure = firstError;
  for (;;) {
    if (classify(failure) === "lost_race") {
      const held = await stillHeld(context, rest);
      if (held.calls.length === rest.calls.length) throw failure;
      rest = held;
    } else {
      const pauseMs = pausesMs.shift();
      if (pauseMs === undefined) throw failure;
      if (pauseMs > 0) await context.sleep(pauseMs);
    }
    try {
      return await commitStep(context, rest, claimId);
    } catch (error) {
      failure = error;
    }
  }
}

async function commitStep(context: Context, step: Step, id: string): Promise<Stepped> {
  const { endpoint, backlog, calls, isLast, count } = step;
  const { name, destination } = endpoint;
  const now = context.now();
  const record = recordOf(context, { name, destination, state: backlog, calls, isLast });
  const { breaker } = record;
  const limits = limitsOf(destination, breaker, now);
  // The claim passes over a delivery that has been replaced, so any at the front are dropped first.
  const front = count > 0 ? [...backlog.next, ...backlog.newest].filter(({ topic }) => topic) : [];
  const [claimed, ...read] = await context.db.batchReturning(
    [
      ...record.statements,
      ...advanceOrder([...calls.map(({ delivery }) => delivery), ...front], now),
      ...(count > 0 ? claimDue({ id, name, destination, count, breaker, limits, now }) : []),
    ],
    [selectClaimed(name, id), ...selectBacklog(name)],
  );
  record.log();
  return { claimed, backlog: backlogIn(read, name) };
}

/** Without the calls that are on record: an earlier try committed and then threw, or a lease expired. */
async function stillHeld(context: Context, step: Step): Promise<Step> {
  const backlog = await readBacklog(context.db, step.endpoint.name);
  const calls = step.calls.filter(({ delivery }) =>
    backlog.sending.some(
      ({ key, revision }) => key === delivery.key && revision === delivery.revision,
    ),
  );
  return { ...step, backlog, calls };
}
