import { messageOf, shorten } from "../../base/errors.ts";
import { type Action, everyAction, isWrite } from "../../define/actions.ts";
import type { TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import { type Cell, rowId } from "../../formats/row-id.ts";
import { readStates, SHOWN_CELL_CHARS } from "../rows/inspect-rows.ts";
import { distinctTargets } from "../rows/name-row.ts";
import { type RowTrace, traceRows } from "../rows/trace-row.ts";

/** Rows in one page of a trace. A request's items may name thousands. */
export const MAX_NAMED_ROWS = 20;

export interface Naming {
  source: string;
  tenant: string | null;
  entity: string | null;
  /** Undefined if they are not known, as when the payload is pruned. */
  actions?: readonly Action[];
}

interface Candidate {
  table: TargetTable;
  key: readonly Cell[];
  /** Set if the key is only a guess, made from this item's entity. */
  guessedFrom?: Naming;
}

/**
 * The rows that some items name, as they stand now. Each is read by its key, which the handler gives.
 * Where the handler cannot run, the entity key is tried, and counts if the row's writer has that entity.
 */
export async function readNamedRows(
  context: Context,
  items: readonly Naming[],
): Promise<{ rows: RowTrace[]; isWhole: boolean }> {
  const targets = distinctTargets(context);
  const writes = items.flatMap(({ actions = [] }) => everyAction(actions).filter(isWrite));
  // A key that a lookup fills in is known only to the plan.
  const keyed = writes.filter(({ key }) => !key.includes(null));
  const unknown = items.filter(({ actions }) => !actions);
  const guesses = unknown.flatMap((item) => guessesFor(context, item));
  const candidates = firstOfEach([...keyed, ...guesses]);
  const wanted = candidates.slice(0, MAX_NAMED_ROWS).map((candidate) => ({
    ...candidate,
    targets: targets.filter(({ rowIdPrefix }) => rowIdPrefix === candidate.table.rowIdPrefix),
  }));
  try {
    const states = await readStates(context.db, wanted, SHOWN_CELL_CHARS);
    const rows = (await traceRows(context, states)).filter((row, at) => isNamed(row, wanted[at]));
    const isWhole =
      unknown.length === 0 && keyed.length === writes.length && wanted.length === candidates.length;
    return { rows: rows.map(withShortCells), isWhole };
  } catch (error) {
    // A table that is missing or altered may be the very fault that is being traced.
    context.log({ event: "trace_incomplete", part: "rows", reason: messageOf(error) });
    return { rows: [], isWhole: false };
  }
}

function guessesFor({ config }: Context, item: Naming): Candidate[] {
  const { source, tenant, entity } = item;
  if (entity === null) return [];
  return (config.sources.get(source)?.tables ?? config.targets).flatMap((table) => {
    if (table.key.filter((column) => column !== table.tenant).length !== 1) return [];
    const key = table.key.map((column) => {
      const text = column === table.tenant ? tenant : entity;
      const isNumber = column.affinity === "number" && Number.isSafeInteger(Number(text));
      return text !== null && isNumber ? Number(text) : text;
    });
    return key.includes(null) ? [] : { table, key, guessedFrom: item };
  });
}

function firstOfEach(candidates: readonly Candidate[]): Candidate[] {
  const byRow = Map.groupBy(candidates, ({ table, key }) => rowId(table, key));
  return [...byRow.values()].flatMap(([first]) => first ?? []);
}

function isNamed({ writers }: RowTrace, candidate: Candidate | undefined): boolean {
  const item = candidate?.guessedFrom;
  return !item || writers.some((by) => by.source === item.source && by.entity === item.entity);
}

function withShortCells(trace: RowTrace): RowTrace {
  const cells = Object.entries(trace.row ?? {}).map(([column, cell]) => [
    column,
    typeof cell === "string" ? shorten(cell, SHOWN_CELL_CHARS) : cell,
  ]);
  return { ...trace, row: trace.row && Object.fromEntries(cells) };
}
