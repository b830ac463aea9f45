import { type SQL, sql } from "drizzle-orm";
import { everyAction, isWrite, type WriteAction } from "../../define/actions.ts";
import { type ErasableTable, erasableTables } from "../../define/erase-options.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { erasedEventKey, subjectHasher } from "../../formats/erasure.ts";
import { rowId } from "../../formats/row-id.ts";
import { abortIf, type Database, each, type Statement } from "../../platform/database.ts";
import type { Entry, LedgerEntry, View } from "../rules/decision.ts";
import {
  mayRestore,
  rulesFor,
  subjectsLookedUp,
  subjectsOf,
  tenantOfRow,
} from "../rules/erased.ts";
import { PlannedRows } from "../rules/planned-rows.ts";
import { type GuardedRead, guardedRead } from "./guarded-read.ts";

/** FROM and WHERE, for those of these subjects that are erased. */
export function erasedAmong(hashes: readonly string[]): SQL {
  return sql`FROM sluice_erased_subjects WHERE hash IN (SELECT value FROM ${each(hashes)})`;
}

/**
 * The part of a view that says which of a chunk's subjects have been erased. Its guards roll back a
 * chunk that read before an erasure began. A chunk with no subjects reads nothing.
 */
export class ErasedSubjects {
  readonly #entries: readonly Entry[];
  readonly #tables: readonly ErasableTable[];
  readonly #source: string;
  /** Left empty if no table can be erased. */
  readonly #writes: readonly WriteAction[];
  readonly #hashOf = subjectHasher();
  /** By hash, for each subject that has been asked about. */
  readonly #isErased = new Map<string, boolean>();
  #hasErasedEvents = false;

  constructor(entries: readonly Entry[], targets: readonly TargetTable[]) {
    this.#entries = entries;
    this.#source = entries[0]?.source ?? "";
    this.#tables = erasableTables(targets);
    this.#writes =
      this.#tables.length === 0
        ? []
        : entries.flatMap(({ evaluation }) => everyAction(evaluation.actions).filter(isWrite));
  }

  /** For the view's own call: the subjects that the items and their writes name, and erased events. */
  reads(view: View): GuardedRead[] {
    return [
      ...this.#read(this.#named()),
      ...readErasedEvents(this.#source, this.#eventKeys({ haveSubjects: true }), view),
      ...this.#askForErasedEvents(),
    ];
  }

  /** In the place of any read, for a chunk that is presumed to have no erased subject. */
  guards(): Statement[] {
    const hashes = [...new Set(this.#named())];
    return hashes.length > 0 ? [abortIf(sql`EXISTS (SELECT 1 ${erasedAmong(hashes)})`)] : [];
  }

  /** Once the view has its rows. It takes a call only for what `reads` could not foresee. */
  async complete(
    db: Database,
    view: View,
  ): Promise<{ entries: readonly Entry[]; guards: Statement[] }> {
    const keys = this.#hasErasedEvents ? this.#eventKeys({ haveSubjects: false }) : [];
    const reads = [
      ...this.#read([...this.#ofWrites(view), ...this.#ofLookups(view)]),
      ...readErasedEvents(this.#source, keys, view),
    ];
    const results = await db.batch(reads.map(({ select }) => select));
    const guards = reads.map(({ merge }, position) => merge(results[position] ?? []));
    if (!this.#isErased.values().some(Boolean)) return { entries: this.#entries, guards };
    view.erased = {
      tables: this.#tables,
      has: (subject, tenant) => this.#isErased.get(this.#hashOf(subject, tenant)),
    };
    const entries = this.#entries.map(
      (entry): Entry =>
        this.#isErased.get(entry.subject ?? "") ? { ...entry, isErased: true } : entry,
    );
    return { entries, guards };
  }

  #eventKeys({ haveSubjects }: { haveSubjects: boolean }): string[] {
    return this.#entries
      .filter(({ subject }) => (subject !== null) === haveSubjects)
      .flatMap(({ evaluation }) => evaluation.event?.key ?? []);
  }

  /**
   * A source that names no subjects may have done so before. One look at the index says whether it has
   * erased events, which spares all other sources the hash of every key.
   */
  #askForErasedEvents(): GuardedRead[] {
    if (this.#eventKeys({ haveSubjects: false }).length === 0) return [];
    const clauses = sql`
      FROM sluice_events
      WHERE source = ${this.#source} AND event_key GLOB '#*'
      LIMIT 1`;
    return [
      guardedRead(sql`'true'`, clauses, (found) => {
        this.#hasErasedEvents = found.length > 0;
      }),
    ];
  }

  #named(): string[] {
    const ofItems = this.#entries
      .filter(({ subject }) => subject)
      .map(({ subject }) => subject ?? "");
    return ofItems.concat(this.#ofWrites());
  }

  #ofWrites(view?: View): string[] {
    return this.#writes.flatMap((action) =>
      rulesFor(this.#tables, action.table.name)
        .filter((rule) => mayRestore(action, rule))
        .flatMap((rule) => {
          const row = view?.rows.get(rowId(action.table, action.key));
          const { given, stored } = subjectsOf(action, row, rule);
          const named = given ?? stored;
          return named === undefined ? [] : this.#hashOf(named, tenantOfRow(action, rule));
        }),
    );
  }

  #ofLookups(view: View): string[] {
    const rows = new PlannedRows(view);
    // A lookup stays within its tenant.
    const byTenant = Map.groupBy(this.#writes, (write) => tenantOfRow(write, write.table));
    return [...byTenant].flatMap(([tenant, writes]) =>
      subjectsLookedUp(writes, this.#tables, rows).map((named) => this.#hashOf(named, tenant)),
    );
  }

  #read(wanted: readonly string[]): GuardedRead[] {
    const hashes = [...new Set(wanted)].filter((hash) => !this.#isErased.has(hash));
    if (hashes.length === 0) return [];
    for (const hash of hashes) this.#isErased.set(hash, false);
    return [
      guardedRead<string>(sql`json_quote(hash)`, erasedAmong(hashes), (found) => {
        for (const hash of found) this.#isErased.set(hash, true);
      }),
    ];
  }
}

/** The guard stands in for the primary key, which sees no clash between a key and its hash. */
function readErasedEvents(source: string, keys: readonly string[], view: View): GuardedRead[] {
  if (keys.length === 0) return [];
  const line = sql`json_object(
    'position', wanted.key, 'fingerprint', fingerprint, 'reads', reads || '',
    'requestId', request_id, 'itemIndex', item_index
  )`;
  const clauses = sql`
    FROM ${each(keys.map(erasedEventKey))} AS wanted
    CROSS JOIN sluice_events ON source = ${source} AND event_key = wanted.value`;
  return [
    guardedRead<LedgerEntry & { position: number }>(line, clauses, (found) => {
      for (const { position, ...first } of found) view.events.set(keys[position] ?? "", first);
    }),
  ];
}
