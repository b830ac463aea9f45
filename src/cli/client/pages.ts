import { Option } from "commander";
import { wholeNumber } from "../terminal/arguments.ts";
import { type Cell, note, print, printTable } from "../terminal/output.ts";
import type { Call, Client } from "./client.ts";

/** The most that every list of the API gives at once. */
export const PAGE_ROWS = 100;

type Page<List extends string> = Record<List, unknown[]> & { nextCursor: string | null };

export function limitOption(): Option {
  return new Option("-n, --limit <count>", "how many to list; 0 for all")
    .argParser((text) => wholeNumber(text) || Infinity)
    .default(50);
}

/** The first page, with the rows of those after it, up to `limit` in all. */
export async function readPages<Answer extends Page<List>, List extends string>(
  client: Client,
  { path, query, list }: { path: string; query?: Call["query"]; list: List },
  limit: number,
): Promise<Answer> {
  const read = (cursor: string | null, rows: number): Promise<Answer> =>
    client.json(path, { query: { ...query, cursor, limit: Math.min(rows, PAGE_ROWS) } });
  const answer = await read(null, limit);
  while (answer.nextCursor !== null && answer[list].length < limit) {
    const page = await read(answer.nextCursor, limit - answer[list].length);
    answer[list].push(...page[list]);
    answer.nextCursor = page.nextCursor;
  }
  return answer;
}

/** A list must not pass for the whole when it is not. */
export function noteIfCut(isCut: boolean): void {
  if (isCut) note("There are more. Raise --limit, or give 0 for all.");
}

/** `things` names the rows, for when there are none. */
export function printList(
  things: string,
  page: { nextCursor: string | null },
  rows: readonly Record<string, Cell>[],
): void {
  if (rows.length === 0) print(`No ${things}.`);
  printTable(rows);
  noteIfCut(page.nextCursor !== null);
}
