import { ok, type Result } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { Statement } from "../platform/database.ts";
import { everyDatabase, inEach } from "../tenants/databases.ts";
import { askAll, askEvery, refuseUnreachable } from "./databases.ts";
import { listingOf, type MergedPage, mergePages } from "./merge-pages.ts";
import type { Cursors } from "./page.ts";

// A replay or an erasure that covers several databases is one in each of them, all with the same
// id. Each part runs by itself, and they are joined only to be shown.

/** By then the call that started it has ended, so a part that is missing will not come. */
const START_MS = MINUTE_MS;

const FIRST_UNANSWERED =
  "It may have begun there, but has in no other database. Repeat it once all answer.";

interface Part {
  seq: number;
  id: string;
  createdAt: number;
}

/** How to read one kind of background work. */
export interface PartTable<Row extends Part> {
  selectWithIds(ids: readonly string[]): Statement<Row>;
  selectNewest(beforeSeq: number, limit: number): Statement<Row>;
  /** The numbers of the databases that it covers. Undefined if that is only its own. */
  databasesOf(row: Row): readonly number[] | undefined;
}

export interface Parts<Row> {
  found: [Found<Row>, ...Found<Row>[]];
  /** Set if a part is unknown, so that the whole cannot count as done. */
  gap?: { status: "running" | "failed"; error: string };
}

interface Found<Row> {
  context: Context;
  row: Row;
}

/** Starts a part in each of these databases. `commit` returns its row. */
export async function commitParts<Row>(
  contexts: readonly Context[],
  commit: (context: Context) => Promise<Result<Row[]>>,
  /** What the caller must know if a database other than the first did not answer. */
  consequence: string,
): Promise<Result<Parts<Row>>> {
  const found: Found<Row>[] = [];
  // The whole is listed by its first part, so no other may begin without that.
  for (const [some, ifUnanswered] of [
    [contexts.slice(0, 1), FIRST_UNANSWERED],
    [contexts.slice(1), consequence],
  ] as const) {
    const committed = await askEvery(some, commit, ifUnanswered);
    if (!committed.ok) return committed;
    for (const { context, value } of committed.value) {
      if (!value.ok) return value;
      found.push(...value.value.map((row) => ({ context, row })));
    }
  }
  return ok({ found: found as Parts<Row>["found"] });
}

/** Undefined if there is none with this id. */
export async function findParts<Row extends Part>(
  context: Context,
  table: PartTable<Row>,
  id: string,
): Promise<Result<Parts<Row> | undefined>> {
  const answers = await askAll(everyDatabase(context), ({ db }) =>
    db.all(table.selectWithIds([id])),
  );
  if (!answers.ok) return answers;
  const { answered, failed } = answers.value;
  const [first, ...others] = answered.flatMap(({ context, value }) =>
    value.map((row) => ({ context, row })),
  );
  const away = failed.map((one) => one.context);
  if (first) return ok(partsOf(table, [first, ...others], away));
  return failed.length > 0 ? refuseUnreachable(answers.value, "It is in no other.") : ok(undefined);
}

/** Newest first. Each is listed by the first of its databases. */
export async function listParts<Row extends Part>(
  context: Context,
  table: PartTable<Row>,
  query: { cursor?: Cursors; limit: number },
): Promise<Result<{ entries: Parts<Row>[]; page: MergedPage<unknown>["page"] }>> {
  const merged = await mergePages(everyDatabase(context), query, async (own, after) => {
    const rows = await own.db.all(
      table.selectNewest(after?.[0] ?? Number.MAX_SAFE_INTEGER, query.limit + 1),
    );
    return listingOf(rows, query.limit, (row) => {
      const isFirst = (table.databasesOf(row)?.[0] ?? own.db.number) === own.db.number;
      return {
        entry: isFirst ? { context: own, row } : undefined,
        sortKey: [row.seq],
        rank: -row.createdAt,
      };
    });
  });
  if (!merged.ok) return merged;
  const { entries: firsts, page } = merged.value;
  const numbers = new Set(firsts.flatMap(({ row }) => table.databasesOf(row)?.slice(1) ?? []));
  const asked = everyDatabase(context).filter(({ db }) => numbers.has(db.number));
  const isAway = ({ db }: Context): boolean => page.unreachable?.includes(db.name) ?? false;
  const ids = firsts.map(({ row }) => row.id);
  const { answered, failed } = await inEach(
    asked.filter((own) => !isAway(own)),
    ({ db }) => db.all(table.selectWithIds(ids)),
  );
  const away = [...asked.filter(isAway), ...failed.map(({ context }) => context)];
  const rest = answered.flatMap(({ context, value }) => value.map((row) => ({ context, row })));
  const entries = firsts.map((first) => {
    const others = rest.filter(
      ({ context, row }) => row.id === first.row.id && context !== first.context,
    );
    return partsOf(table, [first, ...others], away);
  });
  return ok({ entries, page });
}

export function partsOf<Row extends Part>(
  table: PartTable<Row>,
  found: Parts<Row>["found"],
  away: readonly Context[] = [],
): Parts<Row> {
  const [{ context, row }] = found;
  const missing = (table.databasesOf(row) ?? [])
    .filter((number) => found.every((part) => part.context.db.number !== number))
    .map((number) => context.inDatabase(number));
  if (missing.length === 0) return { found };
  const names = missing.map(({ db }) => db.name).join(", ");
  if (missing.some((own) => away.includes(own)) || context.now() < row.createdAt + START_MS) {
    return { found, gap: { status: "running", error: `Its part in ${names} is not known yet.` } };
  }
  return { found, gap: { status: "failed", error: `It never began in ${names}. Start it again.` } };
}

/** The status of the whole: the first of `byWeight` that any part has. */
export function statusOf<Status extends string>(
  { found, gap }: Parts<{ status: Status }>,
  byWeight: readonly [Status, ...Status[]],
): Status {
  const all: string[] = [...found.map(({ row }) => row.status), ...(gap ? [gap.status] : [])];
  return byWeight.find((status) => all.includes(status)) ?? byWeight[0];
}
