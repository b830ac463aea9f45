import type { Context } from "../../engine/context.ts";
import type { DeliveryRef } from "../../outbox/rules/state.ts";
import { Budget } from "../../platform/budget.ts";
import type { Statement } from "../../platform/database.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { type DeadLetterRow, type Group, type Period, selectDeadLetters } from "./sql.ts";

/** Dead letters in one transaction. */
const PASS_ROWS = { item: 2500, request: 500, delivery: 250 } as const;

interface GroupChange {
  action: "discard" | "resend";
  /** For the audit row, which also gets the count. */
  details: Record<string, unknown>;
  statements(rows: readonly DeadLetterRow[]): Statement[];
}

/**
 * Changes the dead letters of one cause, but no item that an operator has sent to run again. Each
 * transaction has its own audit row. One that loses a race is tried again while the budget lasts.
 */
export async function changeGroup(
  context: Context,
  { actor, reason, ...group }: Change & Group & Period,
  { action, details, statements }: GroupChange,
): Promise<{ changed: number; hasMore: boolean }> {
  const subject = `${group.kind === "delivery" ? "destination" : "source"} ${group.name}`;
  const limit = PASS_ROWS[group.kind];
  const budget = new Budget(context, "repairs");
  // Only forward, so that a delivery which fails again at once is not resent twice.
  let after: number[] = [];
  let changed = 0;
  do {
    const rows = await context.db.all(selectDeadLetters(group, { after, limit, exceptDue: true }));
    budget.spend(1);
    const last = rows.at(-1);
    if (last) {
      const audit = { actor, reason, action, subject, details: { ...details, count: rows.length } };
      if (!(await commitChange(context, audit, statements(rows))).ok) continue;
      changed += rows.length;
      after = [last.seq, last.part];
    }
    if (rows.length < limit) return { changed, hasMore: false };
  } while (!budget.isSpent());
  return { changed, hasMore: true };
}

export function deliveryRefOf({ key, revision }: DeadLetterRow): DeliveryRef {
  return { key: key ?? "", revision: revision ?? 0 };
}
