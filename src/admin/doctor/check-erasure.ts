import { sql } from "drizzle-orm";
import { type ErasableTable, emptyCellOf, erasableTables } from "../../define/erase-options.ts";
import type { Source } from "../../define/source.ts";
import type { TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import { isSameName } from "../../engine/rules/constraints.ts";
import { rulesFor } from "../../engine/rules/erased.ts";
import { NO_SUBJECT } from "../../formats/erasure.ts";
import { readCatalog, type StoredTable } from "../../platform/catalog.ts";
import { each, type Statement } from "../../platform/database.ts";
import type { Finding } from "./doctor.ts";

/** The newest recorded items, of all sources, that show whether a `subject` finds anything. */
const SAMPLED_ITEMS = 1000;

type Verdict = Pick<Finding, "status" | "detail" | "remedy">;

interface SourceFacts {
  source: string;
  hasErasedEvents: number;
  named: number;
  unnamed: number;
}

/** Whether an erasure would reach all that it should. It says nothing of an app with no subjects. */
export async function checkErasure({ db, config }: Context): Promise<Finding[]> {
  const tables = erasableTables(config.targets);
  const catalog = await readCatalog(
    db,
    tables.map(({ name }) => name),
  );
  const facts = await db.all(selectSourceFacts([...config.sources.keys()]));
  const findings = [
    ...facts.flatMap((fact) => {
      const source = config.sources.get(fact.source);
      const verdict = source && judgeSource(source, fact, tables);
      return verdict ? { subject: `source ${fact.source}`, ...verdict } : [];
    }),
    ...tables.map((table, at) => ({
      subject: `table ${table.name}`,
      ...judgeTable(table, catalog[at], config.targets),
    })),
  ];
  // Two targets on one table find the same faults in it.
  const distinct = new Map(findings.map((one) => [`${one.subject} ${one.detail}`, one]));
  return [...distinct.values()].map((finding) => ({ check: "erasure", ...finding }));
}

/** The key of an erased event starts with `#`, and no other does. */
function selectSourceFacts(sources: readonly string[]): Statement<SourceFacts> {
  return sql`
    WITH newest AS MATERIALIZED (
      SELECT source, subject, outcome, blanked
      FROM sluice_items
      ORDER BY request_seq DESC, item_index DESC
      LIMIT ${SAMPLED_ITEMS}
    )
    SELECT
      own.value AS source,
      EXISTS (
        SELECT 1 FROM sluice_events WHERE source = own.value AND event_key >= '#' AND event_key < '$'
      ) AS hasErasedEvents,
      (SELECT count(*) FROM newest WHERE source = own.value AND subject <> ${NO_SUBJECT}) AS named,
      (
        SELECT count(*) FROM newest
        WHERE source = own.value AND subject = ${NO_SUBJECT} AND outcome = 'applied' AND NOT blanked
      ) AS unnamed
    FROM ${each(sources)} AS own`;
}

function judgeSource(
  source: Source,
  { hasErasedEvents, named, unnamed }: SourceFacts,
  tables: readonly ErasableTable[],
): Verdict | undefined {
  if (source.subject && unnamed > 0 && named === 0) {
    return {
      status: "warning",
      detail: "Its `subject` finds nothing in its newest items, so an erasure would leave them.",
      remedy: "Correct `subject`. It is read from the raw item, ahead of the schema.",
    };
  }
  if (source.subject) return { status: "ok", detail: "It names its subjects.", remedy: null };
  // A reply has the subject of the item that asked for its call.
  if (source.takesReplies) return undefined;
  if (hasErasedEvents) {
    return {
      status: "failed",
      detail: "It has erased events but no `subject`, so their repeats would be stored in full.",
      remedy: "Give the source its `subject` back, and deploy.",
    };
  }
  const written = source.tables?.find(({ name }) => rulesFor(tables, name).length > 0);
  return (
    written && {
      status: "warning",
      detail: `It writes ${written.name}, which has subjects, but names none. An erasure leaves its payloads.`,
      remedy: "Give the source a `subject`, unless its items hold nothing personal.",
    }
  );
}

function judgeTable(
  { name, erase }: ErasableTable,
  stored: StoredTable | undefined,
  targets: readonly TargetTable[],
): Verdict {
  const { subject, columns } = erase;
  const strict = (columns === "row" ? [] : columns).find(
    (column) =>
      emptyCellOf(column) === null &&
      stored?.columns.some((one) => one.notNull && isSameName(one.name, column.name)),
  );
  if (strict) {
    return {
      status: "failed",
      detail: `${strict.label} is NOT NULL, though not in its Drizzle table, so it cannot be emptied.`,
      remedy: "Make the table and its Drizzle definition agree.",
    };
  }
  const child = columns === "row" && targets.find((table) => keepsRows(table, name, targets));
  if (child) {
    return {
      status: "warning",
      detail: `A row of ${child.name} would keep the row that it refers to from being erased.`,
      remedy: `Give its foreign key onDelete: "cascade", or give ${child.name} \`erase: "row"\`.`,
    };
  }
  const effect =
    columns === "row" ? "deletes rows" : `empties ${columns.map((one) => one.name).join(", ")}`;
  return { status: "ok", detail: `An erasure ${effect}, by ${subject.name}.`, remedy: null };
}

function keepsRows(
  child: TargetTable,
  parentName: string,
  targets: readonly TargetTable[],
): boolean {
  const rules = rulesFor(erasableTables(targets), child.name);
  return (
    rules.every(({ columns }) => columns !== "row") &&
    child.references.some(
      ({ parent, onDelete = "restrict" }) =>
        parent.name === parentName && ["restrict", "no action"].includes(onDelete),
    )
  );
}
