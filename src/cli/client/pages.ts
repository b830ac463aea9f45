import type { Period } from "../terminal/arguments.ts";
import { type Cell, note, print, printTable } from "../terminal/output.ts";
import type { Client, ClientOptions } from "./client.ts";
import type { AnswerOf, Exact, InputOf, Route } from "./routes.ts";

/** The most that every list of the API gives at once. */
export const PAGE_ROWS = 100;

/** The routes that answer a page at a time. */
type PagedRoute = {
  [Each in Route]: "nextCursor" extends keyof AnswerOf<Each> ? Each : never;
}[Route];

type Page<List extends string> = Record<List, unknown[]> & { nextCursor: string | null };

/** The options of a command that lists. Each command declares the filters that its route takes. */
export interface ListOptions extends ClientOptions, Period {
  source?: string;
  tenant?: string;
  destination?: string;
  status?: string;
  limit: number;
}

interface Paging<Answer, List> {
  list: List;
  limit: number;
  /** Takes into the answer what a later page has besides its list. */
  merge?(answer: Answer, page: Answer): void;
}

/** The first page, with the `list` of those after it appended, up to `limit` rows in all. */
export async function readPages<
  Called extends PagedRoute,
  Given extends InputOf<Called>,
  List extends keyof AnswerOf<Called> & string,
>(
  client: Client,
  route: Called,
  query: Exact<Given, Called>,
  { list, limit, merge }: Paging<AnswerOf<Called>, List>,
): Promise<AnswerOf<Called>> {
  const read = async (cursor: string | null, rows: number): Promise<Page<List>> => {
    const input = { ...query, cursor, limit: Math.min(rows, PAGE_ROWS) };
    return (await client.call<Called, Given>(route, input)) as Page<List>;
  };
  const answer = await read(null, limit);
  while (answer.nextCursor !== null && answer[list].length < limit) {
    const page = await read(answer.nextCursor, limit - answer[list].length);
    answer[list].push(...page[list]);
    merge?.(answer as AnswerOf<Called>, page as AnswerOf<Called>);
    answer.nextCursor = page.nextCursor;
  }
  return answer as AnswerOf<Called>;
}

/** Says that --limit cut a list short, so that nobody takes it for the whole list. */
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
