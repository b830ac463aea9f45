import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { askAll, databasesFor, unreachableIn } from "../databases.ts";
import { type Group, type GroupRow, type Members, selectGroup } from "./sql.ts";

/** The databases in which a group may have members. */
export function databasesOfGroup(
  context: Context,
  { kind, name, tenant }: Group & { tenant?: string },
): Promise<Result<Context[]>> {
  const isSource = kind !== "delivery" && context.config.sources.has(name);
  return databasesFor(context, { source: isSource ? name : undefined, tenant });
}

/** A group as it stands in all databases. Undefined if it is empty. */
export async function readGroup(
  context: Context,
  members: Members,
): Promise<Result<{ group: GroupRow | undefined; unreachable?: string[] }>> {
  const databases = await databasesOfGroup(context, members);
  const answers = databases.ok
    ? await askAll(databases.value, ({ db }) => db.all(selectGroup(members)))
    : databases;
  if (!answers.ok) return answers;
  const [group] = joinGroups(answers.value.answered.flatMap(({ value }) => value));
  return ok({ group, ...unreachableIn(answers.value) });
}

/** Adds up the databases' parts of each group. The largest comes first. */
export function joinGroups(parts: readonly GroupRow[]): GroupRow[] {
  const byGroup = Map.groupBy(parts, ({ kind, name, cause }) => `${kind} ${name} ${cause}`);
  const joined = [...byGroup.values()].map((own) => own.reduce(joinTwo));
  return joined.sort((a, b) => b.count - a.count);
}

function joinTwo(a: GroupRow, b: GroupRow): GroupRow {
  return {
    ...a,
    count: a.count + b.count,
    queued: a.queued + b.queued,
    oldestAt: Math.min(a.oldestAt, b.oldestAt),
    newestAt: Math.max(a.newestAt, b.newestAt),
    lastFailedAt: Math.max(a.lastFailedAt, b.lastFailedAt),
  };
}
