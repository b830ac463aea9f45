import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import { isSameName } from "../../engine/rules/constraints.ts";
import { VERSION_REMEDY, versionMismatch } from "../../engine/rules/version-kinds.ts";
import { ownTables, readCatalog, type StoredTable } from "../../platform/catalog.ts";
import { selectStampForms } from "../rows/inspect-rows.ts";
import { distinctTargets } from "../rows/name-row.ts";
import type { Finding } from "./doctor.ts";

const MIGRATE = "`sluice migrate` (with --remote for a deployment)";

interface Fault {
  detail: string;
  /** SQL that fixes it, if one statement can. */
  fix?: string;
}

/** Reads the real tables and indexes, since the list of applied migrations may be wrong. */
export async function checkMigrations(context: Context): Promise<Finding> {
  const needed = ownTables();
  const names = needed.map(({ name }) => name);
  const catalog = await readCatalog(context.db, names);
  const missing = needed.flatMap(({ name, columns, indexes }, at) => {
    const stored = catalog[at];
    if (!stored?.columns.length) return [name];
    return [
      ...columns.filter((column) => !find(stored.columns, column)).map((c) => `${name}.${c}`),
      ...indexes.filter((index) => !find(stored.indexes, index)),
    ];
  });
  const about = { check: "migrations", subject: "Sluice's tables" } as const;
  if (missing.length === 0) return { ...about, status: "ok", detail: "Up to date.", remedy: null };
  const detail =
    missing.join() === names.join() ? "There are none." : `Missing: ${missing.join(", ")}.`;
  return { ...about, status: "failed", detail, remedy: `Run ${MIGRATE}.` };
}

/** `hasOwnTables` is false while Sluice's migrations are missing, and with them the tombstones. */
export async function checkTargets(context: Context, hasOwnTables = true): Promise<Finding[]> {
  const targets = distinctTargets(context);
  const names = targets.map(({ name }) => name);
  const catalog = await readCatalog(context.db, names);
  const scanned = [...context.config.sources.values()].map(({ snapshot }) => snapshot?.table);
  const faults = targets.map((table, at) => [
    ...faultsOf(table, catalog[at], targets),
    ...tenantFaults(table, catalog[at]),
    ...scopeFaults(table, catalog[at], scanned.includes(table)),
  ]);
  const sound = targets.filter((_, at) => hasOwnTables && faults[at]?.length === 0);
  const mismatches = await findVersionMismatches(context, sound);
  const findings = targets.flatMap((table, at): Finding[] => {
    const about = { check: "target", subject: table.name } as const;
    const mismatch = mismatches.get(table);
    if (mismatch) return [{ ...about, status: "failed", detail: mismatch, remedy: VERSION_REMEDY }];
    if (!faults[at]?.length) {
      const also = `${table.stamp ? ", stamp column" : ""}${table.scope?.key.length ? ", scope's index" : ""}`;
      const detail = `Has its columns${also} and unique index.`;
      return [{ ...about, status: "ok", detail, remedy: null }];
    }
    return faults[at].map(({ detail, fix }) => ({
      ...about,
      status: "failed",
      detail,
      remedy: fix
        ? `Put this in a migration, unless one has it, and run ${MIGRATE}: ${fix};`
        : `Make the table and its Drizzle definition agree in a migration, and run ${MIGRATE}.`,
    }));
  });
  // Two targets on one table find the same faults in it.
  return [...new Map(findings.map((one) => [`${one.subject} ${one.detail}`, one])).values()];
}

async function findVersionMismatches(
  { db, config }: Context,
  targets: readonly TargetTable[],
): Promise<Map<TargetTable, string | undefined>> {
  const stamped = targets.flatMap((table) => (table.stamp ? { table, stamp: table.stamp } : []));
  const forms = await db.batch(
    stamped.map(({ table, stamp }) => selectStampForms(table, stamp.name)),
  );
  return new Map(
    stamped.map(({ table }, at) => {
      const faults = forms[at]?.map(({ stamp }) =>
        versionMismatch(table, table.versionKinds, stamp, config.targets),
      );
      return [table, faults?.find(Boolean)];
    }),
  );
}

function faultsOf(
  table: TargetTable,
  stored: StoredTable | undefined,
  targets: readonly TargetTable[],
): Fault[] {
  if (!stored?.columns.length) return [{ detail: "The table does not exist." }];
  const known = [...table.key, ...table.columns.values(), ...(table.stamp ? [table.stamp] : [])];
  const isStamp = (column: TargetColumn): boolean =>
    targets.some(({ name, stamp }) => name === table.name && stamp?.name === column.name);
  const faults: Fault[] = known
    .filter(({ name }) => !find(stored.columns, name))
    .map((column) => ({
      detail: `The ${isStamp(column) ? "stamp " : ""}column ${column.name} is missing.`,
      fix: column.definition.notNull
        ? undefined
        : `ALTER TABLE "${table.name}" ADD "${column.name}" ${column.definition.getSQLType()}`,
    }));

  const stamp = table.stamp && find(stored.columns, table.stamp.name);
  if (stamp && (stamp.notNull || !/char|clob|text/i.test(stamp.type))) {
    faults.push({ detail: `The stamp column ${stamp.name} is not nullable text.` });
  }
  for (const { name, notNull, hasDefault, keyPosition } of stored.columns) {
    if (!notNull || hasDefault || keyPosition > 0 || find(known, name)) continue;
    faults.push({ detail: `The column ${name} needs a value, and the Drizzle table lacks it.` });
  }
  const key = table.key.map(({ name }) => name);
  if (key.every((name) => find(stored.columns, name)) && !isUnique(stored, key)) {
    const columns = key.map((name) => `"${name}"`).join(", ");
    faults.push({
      detail: `No unique index covers exactly ${key.join(", ")}.`,
      fix: `CREATE UNIQUE INDEX "${table.name}_${key.join("_")}" ON "${table.name}" (${columns})`,
    });
  }
  return faults;
}

/** One tenant could take a value from the others, and learn from a rejection that they have one. */
function tenantFaults({ tenant }: TargetTable, stored: StoredTable | undefined): Fault[] {
  if (!tenant || !stored) return [];
  const isIn = (json: string): boolean =>
    JSON.parse(json).some((name: string | null) => isSameName(name ?? "", tenant.name));
  return stored.indexes.flatMap(({ name, isUnique, columns, collated }) => {
    const fault = isIn(columns)
      ? isIn(collated) && `has a collation for ${tenant.name}, so two tenants can share a row`
      : `lacks ${tenant.name}, so one tenant's row can block another's`;
    return isUnique && fault ? { detail: `The unique index ${name} ${fault}.` } : [];
  });
}

/**
 * Without an index, each `replace` reads the whole table. Unless the index goes on with the key, each
 * step of a snapshot sorts the whole scope.
 */
function scopeFaults(
  table: TargetTable,
  stored: StoredTable | undefined,
  isSnapshot: boolean,
): Fault[] {
  const scope = table.scope?.key.map(({ name }) => name) ?? [];
  if (scope.length === 0 || !stored || scope.some((name) => !find(stored.columns, name))) return [];
  const rest = table.keyOrder.map(({ name }) => name).filter((name) => !scope.includes(name));
  const fits = (columns: readonly string[]): boolean =>
    spelled(columns.slice(0, scope.length)) === spelled(scope) &&
    (!isSnapshot || rest.every((name, at) => isSameName(name, columns[scope.length + at] ?? "")));
  const whole = stored.indexes.filter(({ isPartial }) => !isPartial);
  if ([primaryKeyOf(stored), ...whole.map((index) => JSON.parse(index.columns))].some(fits))
    return [];
  const columns = [...scope, ...rest];
  const then = isSnapshot ? ", and goes on with the key" : "";
  return [
    {
      detail: `No index starts with the scope ${scope.join(", ")}${then}.`,
      fix: `CREATE INDEX "${table.name}_${columns.join("_")}" ON "${table.name}" ("${columns.join('", "')}")`,
    },
  ];
}

/** The primary key is checked separately, since an INTEGER PRIMARY KEY has no index. */
function isUnique(stored: StoredTable, key: readonly string[]): boolean {
  const unique = stored.indexes.filter(({ isUnique, isPartial }) => isUnique && !isPartial);
  const keys: string[][] = [
    primaryKeyOf(stored),
    ...unique.map((index) => JSON.parse(index.columns)),
  ];
  return keys.map(spelled).includes(spelled(key));
}

function primaryKeyOf({ columns }: StoredTable): string[] {
  const key = columns.filter(({ keyPosition }) => keyPosition > 0);
  return key.sort((a, b) => a.keyPosition - b.keyPosition).map(({ name }) => name);
}

/** The same for the same columns, in any order and letter case. */
function spelled(names: readonly string[]): string {
  return JSON.stringify(names.map((name) => String(name).toLowerCase()).sort());
}

function find<Named extends { name: string }>(list: Named[], name: string): Named | undefined {
  return list.find((entry) => entry.name.toLowerCase() === name.toLowerCase());
}
