import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { changesTable, everyAction, isWrite, type WriteAction } from "../define/actions.ts";
import { type Rejection, rejection } from "../formats/outcomes.ts";
import { rowId } from "../formats/row-id.ts";
import type { Database } from "../platform/database.ts";
import { classify, isOutage, reasonOf } from "../platform/failures.ts";
import { qualified, type Search, searchesFor, type WriteGroup } from "./constraint-searches.ts";
import { isSameName, type KnownRules, type TableRules } from "./rules/constraints.ts";
import type { Decision, Entry } from "./rules/decision.ts";
import { cascades } from "./rules/related-rows.ts";
import type { Write } from "./rules/runs.ts";
import { selectTableRules } from "./sql/constraints.ts";

/** A commit that D1 refused, for a constraint or for the size of a value. */
export interface RefusedCommit {
  error: unknown;
  entries: readonly Entry[];
  decisions: readonly Decision[];
}

/**
 * The items that are sure to be at fault, each with its reason. D1 names the constraint and not the
 * row, so this asks it which rows would break that constraint. It finds none where it cannot be
 * sure, unless the chunk has only one item.
 */
export async function blame(
  db: Database,
  refusal: RefusedCommit,
  known: KnownRules,
): Promise<Map<Entry, Rejection>> {
  const { error, entries, decisions } = refusal;
  const only = entries.length === 1 ? entries[0] : undefined;
  const actions = entries.flatMap(({ evaluation }) => everyAction(evaluation.actions));
  const tables = [...new Set(actions.filter(changesTable).map(({ table }) => table.name))];
  if (classify(error) === "too_large") return new Map(only && [[only, tooLarge(tables)]]);

  if (tables.some((name) => !known.has(name.toLowerCase()))) {
    for (const rules of await db.all(selectTableRules(tables)))
      known.set(rules.name.toLowerCase(), rules);
  }
  const message = reasonOf(error);
  const written = tables.flatMap((name) => known.get(name.toLowerCase()) ?? []);
  // A trigger may change any row of any table, so that what a search finds proves nothing.
  // Nor can it follow a row that two targets name by different keys, or a delete that cascades.
  const keys = new Set(actions.filter(changesTable).map(({ table }) => table.rowIdPrefix));
  const isSure =
    only ||
    (keys.size === tables.length &&
      written.every(({ isOpaque }) => !isOpaque) &&
      !mayCascade(decisions));
  const blamed = isSure ? await search(db, message, decisions, known) : new Map<Entry, Rejection>();
  if (!only || blamed.size > 0) return blamed;
  return new Map([[only, rejection("constraint", explain(message, written, known))]]);
}

/** Whether the chunk deletes a row from a table that its other writes refer to, with a cascade. */
function mayCascade(decisions: readonly Decision[]): boolean {
  const writes = decisions.flatMap(({ writes }) => writes);
  const deleted = writes.filter(({ kind, wasPresent }) => kind === "remove" && wasPresent);
  const parents = new Set(deleted.map(({ action }) => action.table.name));
  return writes.some(({ action }) =>
    action.table.references.some((one) => cascades(one) && parents.has(one.parent.name)),
  );
}

async function search(
  db: Database,
  message: string,
  decisions: readonly Decision[],
  known: KnownRules,
): Promise<Map<Entry, Rejection>> {
  // Also those that the plan left out, since they may run once the culprits are rejected.
  const all = decisions.flatMap(writesOf);
  const searches = groupsOf(decisions.flatMap(({ writes }) => writes)).flatMap((group) => {
    const rules = known.get(group[0].action.table.name.toLowerCase());
    return rules ? searchesFor(message, group, rules, all) : [];
  });
  const queries = searches.filter(({ writes, select }) => select && writes.length > 0);
  const answers = await db.batch(queries.flatMap(({ select }) => select ?? [])).catch((error) => {
    if (isOutage(error)) throw error;
  });
  // A CHECK may itself fail on a value, as on text that is not JSON. Halving then finds the item.
  if (!answers) return new Map();
  const found = new Map<Write, Search>();
  for (const one of searches) {
    const answer = answers[queries.indexOf(one)];
    const breaking = answer?.flatMap(({ position }) => one.writes[position] ?? []) ?? one.writes;
    for (const write of breaking) found.set(write, one);
  }

  return certainOf(decisions, found);
}

/**
 * Each write was tried against the stored rows. If its own values break the constraint, that is
 * enough. If the answer rests on its row too, no other item may have changed that row before it.
 */
function certainOf(
  decisions: readonly Decision[],
  found: ReadonlyMap<Write, Search>,
): Map<Entry, Rejection> {
  const rowsOf = (decision: Decision): string[] =>
    writesOf(decision).map(({ table, key }) => rowId(table, key));
  // An item that waited may run at any point once the culprits are out.
  const changed = new Set(decisions.filter(({ hasWaited }) => hasWaited).flatMap(rowsOf));
  const blamed = new Map<Entry, Rejection>();
  /** By row, the kind of action with which a blamed item made it, or removed it, in the plan. */
  const undone = new Map<string, Write["kind"]>();
  for (const decision of decisions) {
    const rows = rowsOf(decision);
    const culprit = decision.writes.find((write) => {
      if ((undone.get(write.rowId) ?? write.action.kind) !== write.action.kind) return false;
      if (!found.get(write)?.readsOwnRow) return found.has(write);
      return (
        !changed.has(write.rowId) && rows.indexOf(write.rowId) === rows.lastIndexOf(write.rowId)
      );
    });
    const reason = culprit && found.get(culprit)?.messageOf(culprit.action);
    if (!reason) {
      for (const row of rows) changed.add(row);
      continue;
    }
    blamed.set(decision.entry, rejection("constraint", reason));
    for (const { rowId, action, wasPresent } of decision.writes) {
      if (!wasPresent || action.kind === "remove") undone.set(rowId, action.kind);
    }
  }
  return blamed;
}

/** The writes that an item asks for, and the deletes that its `replace` came to. */
function writesOf({ entry, writes, tombstones }: Decision): WriteAction[] {
  const isCleared = ({ kind, rowId }: Write): boolean =>
    kind === "remove" && !tombstones.some((tombstone) => tombstone.rowId === rowId);
  const cleared = tombstones.some(({ isMark }) => isMark) ? writes.filter(isCleared) : [];
  return everyAction(entry.evaluation.actions)
    .filter(isWrite)
    .concat(cleared.map(({ action }) => action));
}

function groupsOf(writes: readonly Write[]): WriteGroup[] {
  const byTarget = Map.groupBy(
    writes.filter(({ kind }) => kind !== "remove"),
    ({ action }) => action.table,
  );
  return [...byTarget.values()].flatMap((ofTarget) => [
    ...Map.groupBy(ofTarget, ({ kind, action }) =>
      JSON.stringify([kind, action.kind, Object.keys(action.values)]),
    ).values(),
  ]) as unknown as WriteGroup[];
}

/** D1's message for one item's writes, with the tables and columns that it leaves out. */
function explain(message: string, written: readonly TableRules[], known: KnownRules): string {
  const checks = written.flatMap(({ name, checks }) =>
    checks
      .filter(({ label }) => message === `CHECK constraint failed: ${label}`)
      .map(({ columns }) => qualified(name, columns)),
  );
  if (checks.length > 0) return `${message}, on ${checks.join(" or ")}.`;
  if (written.some(({ name }) => message.includes(`${name}.`))) return message;
  const isWritten = (table: string): boolean => written.some(({ name }) => isSameName(name, table));
  const links = [...known.values()].flatMap(({ name, foreignKeys }) =>
    foreignKeys
      .filter(
        ({ parent }) => message.startsWith("FOREIGN KEY") && (isWritten(name) || isWritten(parent)),
      )
      .map(
        ({ columns, parent }) =>
          `${qualified(name, columns)} would name a row that ${parent} does not have`,
      ),
  );
  if (links.length > 0) return `After this item, ${links.join(", or ")}.`;
  return `${message}, in a write to ${written.map(({ name }) => name).join(" or ")}.`;
}

function tooLarge(tables: readonly string[]): Rejection {
  const limit = MAX_D1_VALUE_BYTES.toLocaleString("en-US");
  const what = tables.length > 0 ? `write to ${tables.join(" or ")}` : "calls";
  return rejection(
    "too_large",
    `This item's ${what} would pass D1's limit of ${limit} bytes a row. Store less of it.`,
  );
}
