import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_MESSAGE_CHARS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { columnsExcept } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { classify } from "../../platform/failures.ts";
import { audit } from "../../platform/schema/operations.ts";

/** Room for an email address, and little enough for a column of a table. */
const MAX_ACTOR_CHARS = 100;

const NEW_ENTRY = columnsExcept(audit, ["seq"]);

export const AUDIT_ACTIONS = [
  "replay",
  "cancel_replay",
  "resubmit",
  "discard",
  "resend",
  "mark_delivered",
  "reset_stamp",
  "confirm_snapshot",
  "dismiss_snapshot",
  "pause",
  "resume",
  "try_now",
  "erase",
  "lift_erasure",
  "issue_key",
  "revoke_key",
] as const;

export const NEEDS_REASON = "Every change needs a reason, which goes into the audit log.";

/** Strict, so that a misspelt field cannot widen a change. */
export const changeSchema = z.strictObject({
  reason: z.string(NEEDS_REASON).trim().min(1, NEEDS_REASON).max(MAX_MESSAGE_CHARS),
  actor: z
    .string()
    .trim()
    .min(1)
    .max(MAX_ACTOR_CHARS)
    .default("admin")
    .describe("Who makes the change. It is taken on trust: there is one admin token."),
});

export type Change = z.output<typeof changeSchema>;

interface AuditedChange extends Change {
  action: (typeof AUDIT_ACTIONS)[number];
  /** What was changed, as `request 5f0c…` or `source readings`. */
  subject: string;
  details?: Record<string, unknown>;
}

/** Commits a change with its audit row, and returns the rows of its last statement. */
export async function commitChange<Row = unknown>(
  context: Context,
  { actor, reason, action, subject, details = {} }: AuditedChange,
  statements: readonly Statement[],
): Promise<Result<Row[]>> {
  const row = { at: context.now(), actor, reason, action, subject, details };
  try {
    const results = await context.db.batch([NEW_ENTRY.insert([row]), ...statements]);
    context.log({ event: "change", action, actor });
    return ok(results.at(-1) as Row[]);
  } catch (error) {
    if (classify(error) !== "lost_race") throw error;
    return refuse("conflict", "It changed in the meantime, so nothing was done. Look again.");
  }
}
