import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_FILE_ITEMS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { groupIdOf } from "../../formats/group-id.ts";
import { codeOfCause } from "../../formats/outcomes.ts";
import type { DeliveryRef } from "../../outbox/rules/state.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import { Budget } from "../../platform/budget.ts";
import type { Statement } from "../../platform/database.ts";
import { type Answers, inEach } from "../../tenants/databases.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { askAll, unreachableIn } from "../databases.ts";
import { periodFields, tenantSchema, timeSchema } from "../page.ts";
import { databasesOfGroup } from "./groups.ts";
import { groupSchema } from "./list-dead-letters.ts";
import { type DeadLetterRow, type Members, selectDeadLetters, selectGroup } from "./sql.ts";

/** Dead letters in one transaction. */
const PASS_ROWS = { item: 2500, request: 500, delivery: 250 } as const;

/**
 * Items of the requests in one transaction. The discard of a request may write each of its items.
 * That of an item may read them, to see whether any is left, which takes far less time.
 */
const PASS_ITEMS = { item: 10 * MAX_FILE_ITEMS, request: MAX_FILE_ITEMS, delivery: 0 } as const;

export const groupChangeSchema = changeSchema.extend({
  ...groupSchema.shape,
  tenant: tenantSchema.optional(),
  ...periodFields,
  failedBy: timeSchema
    .optional()
    .describe("The group's `lastFailedAt` as it was listed. What has failed since is left out."),
  atMost: z.int().min(0).optional().describe("Refuse if the change would touch more than this."),
});

export type GroupChangeInput = z.output<typeof groupChangeSchema>;

interface GroupChange {
  action: "discard" | "resend";
  statements(rows: readonly DeadLetterRow[]): Statement[];
}

interface Changed {
  changed: number;
  hasMore: boolean;
}

const HAS_GROWN = refuse(
  "conflict",
  "The group has more dead letters than were confirmed, so this changed none. Look again.",
);

/** Changes a group in each database. One that does not answer may have changed some, or none. */
export async function changeGroup(
  context: Context,
  input: GroupChangeInput,
  change: GroupChange,
): Promise<Result<Changed & { unreachable?: string[] }>> {
  const databases = await databasesOfGroup(context, input);
  if (!databases.ok) return databases;
  const shares = await sharesOf(databases.value, input);
  if (!shares.ok) return shares;
  const { answered, failed } = await inEach([...shares.value.atMost.keys()], async (own) => {
    const done = await changeIn(own, { ...input, atMost: shares.value.atMost.get(own) }, change);
    // A delivery that was resent, or that a discarded one blocked, can go now.
    const wakes = input.kind === "delivery" && done.ok && done.value.changed > 0;
    if (wakes) await wakeDestination(own, input.name);
    return done;
  });
  const done = answered.flatMap(({ value }) => (value.ok ? value.value : []));
  const changed = done.reduce((sum, one) => sum + one.changed, 0);
  const hasGrown = done.length < answered.length;
  if (hasGrown && changed === 0) return HAS_GROWN;
  const hasMore = hasGrown || done.some((one) => one.hasMore);
  return ok({
    changed,
    hasMore,
    ...unreachableIn({ failed: [...shares.value.failed, ...failed] }),
  });
}

/** Splits `atMost` between databases, by what each has now. */
async function sharesOf(
  databases: readonly Context[],
  input: GroupChangeInput,
): Promise<
  Result<{ atMost: Map<Context, number | undefined>; failed: Answers<unknown>["failed"] }>
> {
  if (databases.length === 1 || input.atMost === undefined) {
    return ok({ atMost: new Map(databases.map((own) => [own, input.atMost])), failed: [] });
  }
  const counted = await askAll(databases, async ({ db }) => {
    const part = await db.first(selectGroup(input));
    return part ? part.count - part.queued : 0;
  });
  if (!counted.ok) return counted;
  const { answered, failed } = counted.value;
  if (answered.reduce((sum, { value }) => sum + value, 0) > input.atMost) return HAS_GROWN;
  const parts = answered.filter(({ value }) => value > 0);
  return ok({ atMost: new Map(parts.map(({ context, value }) => [context, value])), failed });
}

/**
 * Changes the dead letters of one cause, but no item that an operator has sent to run again. Each
 * transaction has its own audit row. One that loses a race is tried again while the budget lasts.
 */
async function changeIn(
  context: Context,
  { actor, reason, atMost = Number.POSITIVE_INFINITY, ...group }: GroupChangeInput,
  { action, statements }: GroupChange,
): Promise<Result<Changed>> {
  const subject = `${group.kind === "delivery" ? "destination" : "source"} ${group.name}`;
  const limit = PASS_ROWS[group.kind];
  const budget = new Budget(context, "repairs");
  // Only forward, so that a delivery which fails again at once is not resent twice.
  let after: number[] = [];
  let changed = 0;
  do {
    const page = await context.db.all(selectDeadLetters(group, { after, limit, exceptDue: true }));
    const rows = firstWithin(page, PASS_ITEMS[group.kind]);
    budget.spend(1);
    // A failure is timed before it commits, so one may still slip under `failedBy`.
    if (changed + page.length > atMost)
      return changed > 0 ? ok({ changed, hasMore: true }) : HAS_GROWN;
    const last = rows.at(-1);
    if (last) {
      const audit = { actor, reason, action, subject, details: detailsOf(group, rows) };
      if (!(await commitChange(context, audit, statements(rows))).ok) continue;
      changed += rows.length;
      after = [last.seq, last.part];
    }
    const isLast = page.length < limit && rows.length === page.length;
    if (isLast || changed === atMost) return ok({ changed, hasMore: false });
  } while (!budget.isSpent());
  return ok({ changed, hasMore: true });
}

/** The first dead letters whose requests have no more items together. One request never has. */
function firstWithin(rows: readonly DeadLetterRow[], maxItems: number): readonly DeadLetterRow[] {
  let total = 0;
  const over = rows.findIndex(({ requestSeq, itemsRun }, at) => {
    if (requestSeq !== rows[at - 1]?.requestSeq) total += itemsRun;
    return total > maxItems;
  });
  return over < 0 ? rows : rows.slice(0, over);
}

/**
 * An error's text may quote a payload, so the audit log gets only an item's code and a delivery's
 * answer. The group's id and its first dead letter tell it from other groups.
 */
function detailsOf(group: Members, rows: readonly DeadLetterRow[]): Record<string, unknown> {
  const { kind, cause } = group;
  const { key, requestId, itemIndex: index } = rows[0] ?? {};
  return {
    kind,
    cause: { item: codeOfCause(cause), request: "dead", delivery: cause }[kind],
    count: rows.length,
    ...(group.tenant && { tenant: group.tenant }),
    group: groupIdOf(group),
    first: kind === "delivery" ? { key } : { requestId, index },
  };
}

export function deliveryRefOf({ key, revision }: DeadLetterRow): DeliveryRef {
  return { key: key ?? "", revision: revision ?? 0 };
}
