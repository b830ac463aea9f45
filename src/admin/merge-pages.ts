import { ok, type Result } from "../base/errors.ts";
import type { Context } from "../engine/context.ts";
import { askAll, unreachableIn } from "./databases.ts";
import { type Cursors, showCursors } from "./page.ts";

export interface Listed<Entry> {
  /** Undefined for a row that is passed over. */
  entry: Entry | undefined;
  /** Its place in its own database's order. */
  sortKey: readonly number[];
  /** Of two databases' next rows, the one with the lower rank comes first. */
  rank: number;
}

/** One database's next rows. */
export interface Listing<Entry> {
  rows: readonly Listed<Entry>[];
  hasMore: boolean;
}

export interface MergedPage<Entry> {
  entries: Entry[];
  /** Where each database stands after this page. */
  cursors: Cursors;
  /** To spread into an answer. */
  page: { nextCursor: string | null; unreachable?: string[] };
}

/** Takes up to `limit + 1` rows. The extra row only shows that more follow. */
export function listingOf<Row, Entry>(
  rows: readonly Row[],
  limit: number,
  list: (row: Row, position: number) => Listed<Entry>,
): Listing<Entry> {
  return { rows: rows.slice(0, limit).map(list), hasMore: rows.length > limit };
}

/** One page of a list that several databases hold. `read` gets the sort key to go on after. */
export async function mergePages<Entry>(
  contexts: readonly Context[],
  { cursor = [], limit }: { cursor?: Cursors; limit: number },
  read: (context: Context, after: readonly number[] | undefined) => Promise<Listing<Entry>>,
): Promise<Result<MergedPage<Entry>>> {
  const answers = await askAll(contexts, (context) => read(context, cursor[context.db.number]));
  if (!answers.ok) return answers;
  const lists = answers.value.answered.map(({ context, value }) => ({
    number: context.db.number,
    rows: [...value.rows],
    hasMore: value.hasMore,
  }));
  const entries: Entry[] = [];
  const cursors = [...cursor];
  // Once a database with more has run out of rows, its next might belong ahead of the others'.
  while (!lists.some(({ rows, hasMore }) => hasMore && rows.length === 0)) {
    const rankOf = ({ rows }: (typeof lists)[number]): number => rows[0]?.rank ?? Infinity;
    const list = lists.reduce((best, next) => (rankOf(next) < rankOf(best) ? next : best));
    const [row] = list.rows;
    if (!row || (row.entry !== undefined && entries.length === limit)) break;
    list.rows.shift();
    cursors[list.number] = row.sortKey;
    if (row.entry !== undefined) entries.push(row.entry);
  }
  const goesOn = lists.some(({ rows, hasMore }) => hasMore || rows.length > 0);
  const nextCursor = goesOn ? showCursors(cursors) : null;
  return ok({ entries, cursors, page: { nextCursor, ...unreachableIn(answers.value) } });
}
