import { demand } from "../base/errors.ts";
import { ItemError } from "../formats/outcomes.ts";
import { encodeVersion, NO_VERSION, type VersionKind } from "../formats/version.ts";
import {
  type Action,
  changesTable,
  everyAction,
  type TableAction,
  type WriteAction,
} from "./actions.ts";
import { checkNeedsNoTenant, fillTenant } from "./for-tenant.ts";
import { scopeOf } from "./make-writes.ts";
import { type Field, type ItemContext, select } from "./selector.ts";
import { scopeProperties, type TargetTable } from "./target-table.ts";

type RequestField = Exclude<Field, string>;

export interface SnapshotOptions {
  /** A target with a `scope`. Each request is the whole content of one such scope. */
  of: { replace: unknown };
  /** Where a request gives each column of that scope. Not needed for the whole table. */
  scope?: Readonly<Record<string, RequestField>>;
  /** Where it gives its version, or each part of it. Required if the target has a version. */
  version?: RequestField | readonly RequestField[];
  /** The share of the scope's rows that it may delete without an operator. Default 0.5. */
  maxDeleteShare?: number;
}

export interface SnapshotSettings {
  table: TargetTable;
  scope: Readonly<Record<string, RequestField>>;
  version: readonly RequestField[];
  maxDeleteShare: number;
}

export function resolveSnapshot(table: TargetTable, options: SnapshotOptions): SnapshotSettings {
  const { scope = {}, maxDeleteShare = 0.5 } = options;
  const version = [options.version ?? []].flat();
  const columns = scopeProperties(table);
  demand(
    table.scope,
    `Give the target of ${table.name} a \`scope\`, which is [] for the whole table.`,
  );
  demand(
    String(Object.keys(scope).sort()) === String(columns.toSorted()),
    `\`snapshot.scope\` must say where to find exactly these: [${columns.join(", ")}].`,
  );
  demand(
    version.length === table.versionKinds.length,
    `\`snapshot.version\` needs a field for each part of the version of ${table.name}, which has ${table.versionKinds.length}.`,
  );
  demand(
    [...Object.values(scope), ...version].every((field) => field && typeof field === "object"),
    "A snapshot's scope and version belong to the request: use { header } or { envelope }.",
  );
  demand(maxDeleteShare >= 0 && maxDeleteShare <= 1, "`maxDeleteShare` must be from 0 to 1.");
  return { table, scope, version, maxDeleteShare };
}

/** A request's scope and version. Throws an `ItemError` if it does not give them. */
export function scopeOfRequest(settings: SnapshotSettings, context: ItemContext): WriteAction {
  const read = (field: RequestField): unknown => {
    const value = select(field, undefined, context) ?? "";
    if (value !== "") return value;
    const name =
      "header" in field ? `the header ${field.header}` : `${field.envelope} in its envelope`;
    throw new ItemError("invalid", `This source's requests are snapshots, and each needs ${name}.`);
  };
  const { table } = settings;
  const fields = Object.entries(settings.scope).map(([column, field]) => [column, read(field)]);
  const parts = settings.version.map(read);
  const version =
    parts.length > 0 ? encodeVersion(table.versionKinds as VersionKind, parts) : NO_VERSION;
  const scope = scopeOf(table, Object.fromEntries(fields), version);
  if (context.tenant === undefined) {
    checkNeedsNoTenant(scope);
    return scope;
  }
  if (table.tenant) return fillTenant(scope, context.tenant);
  throw new ItemError("invalid_action", needsTenant(table));
}

/**
 * A snapshot deletes the rows of its scope that do not bear its stamp. So it rejects any write to its
 * target that could leave a listed row without that stamp.
 */
export function checkSnapshotActions(
  settings: SnapshotSettings,
  actions: readonly Action[],
  context: ItemContext,
): void {
  const scope = scopeOfRequest(settings, context);
  const { table } = settings;
  for (const action of everyAction(actions).filter(changesTable)) {
    if (action.table !== table) continue;
    const fault = actions.includes(action) ? faultOf(action, scope) : "upsert(), outside once()";
    if (!fault) continue;
    const message = `A snapshot must write each row of ${table.name} with ${fault}.`;
    throw new ItemError("invalid_action", message);
  }
}

function faultOf(action: TableAction, scope: WriteAction): string | undefined {
  if (action.kind !== "upsert" && action.kind !== "remove") return "upsert()";
  if (action.version !== scope.version) return "the snapshot's own version";
  const isOutside =
    scope.key.some((cell, at) => cell !== null && cell !== action.key[at]) ||
    (action.kind === "upsert" &&
      Object.entries(scope.values).some(([name, cell]) => cell !== action.values[name]));
  return isOutside ? "the values of the request's scope" : undefined;
}

export function needsTenant({ name }: TargetTable): string {
  return `A tenant's snapshot would delete other tenants' rows. Give the target of ${name} \`tenant\`.`;
}
