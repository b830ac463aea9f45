import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { WRITE_KINDS } from "../../define/actions.ts";
import type { Context } from "../../engine/context.ts";
import { decide } from "../../engine/decide.ts";
import type { Decision, Entry } from "../../engine/rules/decision.ts";
import { NO_SUBJECT } from "../../formats/erasure.ts";
import { OUTCOMES, type Outcome } from "../../formats/outcomes.ts";
import { listWithoutTenant } from "../../formats/tenant.ts";
import { rejectionSchema } from "../../inbox/receipt.ts";
import { snapshotSchema } from "../../inbox/snapshot/show.ts";
import { deliverySchema } from "../../outbox/show-deliveries.ts";
import { cellsSchema, rowKeySchema, showRowId } from "../rows/show-rows.ts";
import { foreseeSnapshot } from "./foresee-snapshot.ts";
import { openTrial, type TrialInput } from "./open-trial.ts";

/** They are decided on one read of the tables, and the answer spells out every row. */
export const MAX_PREVIEW_ITEMS = 1000;

export const previewItemSchema = z.object({
  index: z.int(),
  eventId: z.string().nullable(),
  eventType: z.string().nullable(),
  entity: z.string().nullable(),
  subjectState: z
    .enum(["named", "missing", "erased"])
    .optional()
    .describe("If its source has `subject`. For an erased one, `rows` lacks what stays erased."),
  outcome: z.enum(OUTCOMES),
  error: rejectionSchema.nullable(),
  tie: z.boolean(),
  flagged: z.array(z.string()).nullable(),
  waitsFor: rowKeySchema.nullable(),
  rows: z
    .array(
      rowKeySchema.extend({
        action: z.enum(WRITE_KINDS),
        values: cellsSchema.describe("For `add`, the amounts."),
      }),
    )
    .describe("The writes that would be made. A stale one is left out."),
  calls: z.array(
    deliverySchema
      .pick({
        destination: true,
        name: true,
        method: true,
        path: true,
        format: true,
        orderKey: true,
      })
      .extend({
        key: z.string().describe("The Idempotency-Key."),
        body: z.string().describe("The bytes that would be sent."),
        memo: z.string().nullable().describe("JSON text, for the handler of the reply."),
      }),
  ),
});

export const previewSchema = z
  .object({
    source: z.string(),
    counts: z.record(z.enum(["received", ...OUTCOMES]), z.int()),
    items: z.array(previewItemSchema),
    snapshot: snapshotSchema
      .optional()
      .describe("How it would end, if the source's requests are snapshots."),
  })
  .meta({ id: "Preview" });

export type Preview = z.infer<typeof previewSchema>;
export type PreviewItem = z.infer<typeof previewItemSchema>;

/**
 * What a body would do if it were processed now. Nothing is written, so what only a write can
 * show is not foreseen: a CHECK, a second unique index, a trigger.
 */
export async function preview(context: Context, input: TrialInput): Promise<Result<Preview>> {
  const trial = await openTrial(context, input);
  if (!trial.ok) return trial;
  const { home, source, itemCount, evaluate } = trial.value;
  if (itemCount > MAX_PREVIEW_ITEMS) {
    const detail = `A preview takes ${MAX_PREVIEW_ITEMS} items, and the body has ${itemCount}.`;
    return refuse("too_many_items", `${detail} Send a part of it.`);
  }
  const entries = await evaluate(0, itemCount);
  const { decisions } = await decide(home, entries);
  const items = decisions.map(showDecision).sort((a, b) => a.index - b.index);
  const counts = Object.fromEntries(
    OUTCOMES.map((name) => [name, items.filter((i) => i.outcome === name).length]),
  ) as Record<Outcome, number>;
  const snapshot =
    trial.value.snapshot && (await foreseeSnapshot(home, trial.value.snapshot, decisions, counts));
  return ok({ source, counts: { received: items.length, ...counts }, items, snapshot });
}

function subjectStateOf({ subject, isErased }: Entry): PreviewItem["subjectState"] {
  if (subject === null) return undefined;
  return isErased ? "erased" : subject === NO_SUBJECT ? "missing" : "named";
}

export function showDecision(decision: Decision): PreviewItem {
  const { entry, flagged, waitsFor } = decision;
  const { event } = entry.evaluation;
  return {
    index: entry.itemIndex,
    eventId: event?.id ?? null,
    eventType: event?.type ?? null,
    entity: event?.entity ?? null,
    subjectState: subjectStateOf(entry),
    outcome: decision.outcome,
    error: decision.rejection,
    tie: decision.tie,
    flagged: flagged === null ? null : listWithoutTenant(flagged),
    waitsFor: waitsFor === null ? null : showRowId(waitsFor),
    rows: decision.writes.map(({ rowId, action }) => ({
      ...showRowId(rowId),
      action: action.kind,
      values: action.values,
    })),
    calls: decision.calls.map(
      ({ topic: _topic, topicColumns: _columns, memo = null, ...call }) => ({ ...call, memo }),
    ),
  };
}
