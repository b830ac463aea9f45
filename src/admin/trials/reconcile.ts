import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_EXPORT_ITEMS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { Expectation } from "../../engine/rules/expectation.ts";
import { type KeyedEntry, selectBusinessKeys, selectEvents } from "../../engine/sql/ledger.ts";
import { withLookups } from "../../engine/sql/look-up.ts";
import { erasedEventKey } from "../../formats/erasure.ts";
import { rejectionSchema } from "../../inbox/receipt.ts";
import type { Statement } from "../../platform/database.ts";
import { rowKeySchema, showRowId } from "../rows/show-rows.ts";
import {
  compareRows,
  differenceSchema,
  KEYS_PER_READ,
  type RowMismatch,
  readRange,
  readScopes,
  type TypedRange,
} from "./compare-rows.ts";
import { withoutErasures } from "./erased-rows.ts";
import { openTrial, type TrialInput } from "./open-trial.ts";

/** Mismatches of each kind that are spelled out. The counts cover them all. */
const MAX_LISTED = 1000;

const mismatchSchema = rowKeySchema.extend({
  index: z.int().nullable().describe("The last item of the export that speaks of this row."),
  newer: z.enum(["table", "export"]).nullable().describe("Which has the higher version."),
});

export const reconciliationSchema = z
  .object({
    source: z.string(),
    clean: z.boolean().describe("Every item was read, and nothing was found."),
    counts: z.object({
      items: z.int(),
      rows: z.int().describe("The rows of which the export speaks."),
      missing: z.int(),
      differing: z.int(),
      extra: z.int(),
      unprocessed: z.int(),
      rejected: z.int(),
      resendable: z.int().describe("The items in `resend`."),
    }),
    missing: z.array(mismatchSchema),
    differing: z.array(mismatchSchema.extend({ columns: z.array(differenceSchema) })),
    extra: z
      .array(mismatchSchema)
      .describe(
        "Removed by the export, or not in it though in its range, its lists or its snapshot.",
      ),
    unprocessed: z
      .array(z.object({ index: z.int() }))
      .describe("Items whose `add`, `send` or `once` the ledger does not know."),
    rejected: z.array(z.object({ index: z.int(), ...rejectionSchema.shape })),
    resend: z.string().describe("The missing items, as a body for the source's ingest URL."),
  })
  .meta({ id: "Reconciliation" });

/** Compares the tables with a sender's own export. It changes nothing. */
export async function reconcile(
  context: Context,
  input: TrialInput & TypedRange,
): Promise<Result<z.infer<typeof reconciliationSchema>>> {
  const trial = await openTrial(context, input);
  if (!trial.ok) return trial;
  const { home, source, itemCount, payload, snapshot, evaluate } = trial.value;
  if (itemCount > MAX_EXPORT_ITEMS) {
    return refuse(
      "too_many_items",
      `An export may have ${MAX_EXPORT_ITEMS} items, and this has ${itemCount}. ` +
        "Split it by key, so that all the items about one row stay in one part.",
    );
  }
  const range = await readRange(home, input);
  if (!range.ok) return range;

  const expected = new Expectation(context.config);
  const subjects: (string | null | undefined)[] = [];
  for (let start = 0; start < itemCount; start += KEYS_PER_READ) {
    const entries = await evaluate(start, Math.min(start + KEYS_PER_READ, itemCount));
    subjects.push(...entries.map(({ subject }) => subject));
    for (const entry of await withLookups(home.db, entries, () => true)) expected.add(entry);
  }
  if (snapshot?.state.scopeId) expected.scopes.set(snapshot.state.scopeId, snapshot.settings.table);
  const inScopes = await readScopes(home, expected.scopes);
  if (!inScopes.ok) return inScopes;
  const compared = await compareRows(home, expected);
  const mismatches = await withoutErasures(home, expected, subjects, compared);
  const covered = new Set([...range.value, ...inScopes.value]);
  const unlisted = [...covered].filter((id) => !expected.rows.has(id)).map(unlistedRow);
  const byKind = Object.groupBy([...mismatches, ...unlisted], ({ kind }) => kind);
  const { missing = [], differing = [], extra = [] } = byKind;
  const { unprocessed, lost } = await findLost(home, source, expected, mismatches);
  // A part of a snapshot would delete the rest.
  const resendable = snapshot && lost.length > 0 ? [...Array(itemCount).keys()] : lost;

  const found = { missing, differing, extra, unprocessed, rejected: expected.rejected };
  return ok({
    source,
    clean: Object.values(found).every((list) => list.length === 0),
    counts: {
      items: itemCount,
      rows: expected.rows.size,
      missing: missing.length,
      differing: differing.length,
      extra: extra.length,
      unprocessed: unprocessed.length,
      rejected: expected.rejected.length,
      resendable: resendable.length,
    },
    missing: missing.slice(0, MAX_LISTED).map(showMismatch),
    differing: differing
      .slice(0, MAX_LISTED)
      .map((f) => ({ ...showMismatch(f), columns: f.columns })),
    extra: extra.slice(0, MAX_LISTED).map(showMismatch),
    unprocessed: unprocessed.slice(0, MAX_LISTED).map((index) => ({ index })),
    rejected: expected.rejected.slice(0, MAX_LISTED),
    resend: await payload.bodyOf(resendable),
  });
}

function unlistedRow(rowId: string): RowMismatch {
  return { kind: "extra", rowId, items: [], columns: [], newer: null, wasRemoved: false };
}

function showMismatch({ rowId, items, newer }: RowMismatch): z.infer<typeof mismatchSchema> {
  return { ...showRowId(rowId), index: items.at(-1) ?? null, newer };
}

/** The items that never took effect, and those that it is both safe and useful to send. */
async function findLost(
  context: Context,
  source: string,
  { guarded, eventKeys }: Expectation,
  mismatches: readonly RowMismatch[],
): Promise<{ unprocessed: number[]; lost: number[] }> {
  const suspects = mismatches.filter(isMendedBySending).flatMap(({ items }) => items);
  const doubtful = [...suspects, ...guarded.map(({ index }) => index)];
  const events = await readKnownEvents(
    context,
    source,
    doubtful.flatMap((index) => eventKeys.get(index) ?? []),
  );
  const businessKeys = await readKnown(
    context,
    guarded.flatMap((item) => item.businessKeys),
    selectBusinessKeys,
  );
  const unprocessed = guarded
    .filter(
      (item) =>
        (item.eventKey !== null && !events.has(item.eventKey)) ||
        item.businessKeys.some((key) => !businessKeys.has(key)),
    )
    .map(({ index }) => index);
  // An event that the ledger knows would only be a duplicate. Its rows need a rebuild.
  const lost = [...new Set([...suspects, ...unprocessed])]
    .filter((index) => !events.has(eventKeys.get(index) ?? ""))
    .sort((a, b) => a - b);
  return { unprocessed, lost };
}

/** With no version to say which is newer, sending could undo a later write or a later delete. */
function isMendedBySending({ kind, newer, wasRemoved }: RowMismatch): boolean {
  return newer === "export" || (kind === "missing" && !wasRemoved);
}

/** The ledger has an erased event under the hash of its key. */
async function readKnownEvents(
  context: Context,
  source: string,
  keys: readonly string[],
): Promise<Set<string>> {
  const known = await readKnown(context, keys, (some) => selectEvents(source, some));
  if (!context.config.sources.get(source)?.subject) return known;
  const others = new Map(
    keys.filter((key) => !known.has(key)).map((key) => [erasedEventKey(key), key]),
  );
  const erased = await readKnown(context, [...others.keys()], (some) => selectEvents(source, some));
  for (const hashed of erased) known.add(others.get(hashed) ?? hashed);
  return known;
}

async function readKnown(
  context: Context,
  keys: readonly string[],
  select: (keys: readonly string[]) => Statement<KeyedEntry>,
): Promise<Set<string>> {
  const distinct = [...new Set(keys)];
  const reads: Statement<KeyedEntry>[] = [];
  for (let start = 0; start < distinct.length; start += KEYS_PER_READ) {
    reads.push(select(distinct.slice(start, start + KEYS_PER_READ)));
  }
  return new Set((await context.db.batch(reads)).flat().map(({ key }) => key));
}
