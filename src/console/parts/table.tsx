import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { useRequestContext } from "hono/jsx-renderer";
import { Button, Card, Empty } from "./blocks.tsx";

export interface Column<Row> {
  head: string;
  cell(row: Row): Child;
  /** Only `prose` wraps, so use it for any text that comes from a sender. */
  kind?: "number" | "prose" | "moment" | "actions";
}

interface TableProps<Row> {
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  /** Shown in place of a table with no rows. A string is the title of an `Empty`. */
  empty?: Child;
  /** Columns of equal width, so that two tables line up. */
  even?: boolean;
}

/** On a narrow screen each row becomes a block, and each cell shows its `data-label`. */
export function Table<Row>({ rows, columns, empty, even }: TableProps<Row>): JSX.Element {
  if (rows.length === 0) return <>{typeof empty === "string" ? <Empty title={empty} /> : empty}</>;
  return (
    <table class={even ? "even" : undefined}>
      <thead>
        <tr>
          {columns.map(({ head, kind }) => (
            <th scope="col" class={kind}>
              {kind === "actions" ? <span class="unseen">{head}</span> : head}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {columns.map(({ head, cell, kind }) => (
              <td class={kind} data-label={head}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface PagerProps {
  nextCursor: string | null;
  next?: string;
  /** The cursor's name in the address, for a page with two lists. */
  name?: string;
}

/** Keeps the filters. Cursors lead only forward, so the way back is to the start. */
export const Pager: FC<PagerProps> = ({ nextCursor, next = "Older", name = "cursor" }) => {
  const { path, url } = useRequestContext().req;
  const { searchParams } = new URL(url);
  const isFirst = !searchParams.has(name);
  if (isFirst && nextCursor === null) return null;
  searchParams.delete(name);
  const first = `${path}?${searchParams}`;
  searchParams.set(name, nextCursor ?? "");
  return (
    <nav class="row" aria-label="Pages">
      {!isFirst && <Button href={first}>First page</Button>}
      {nextCursor !== null && <Button href={`${path}?${searchParams}`}>{next}</Button>}
    </nav>
  );
};

/** One page of a list. */
export function PagedTable<Row>(list: TableProps<Row> & PagerProps): JSX.Element {
  return (
    <>
      <Card>
        <Table {...list} />
      </Card>
      <Pager {...list} />
    </>
  );
}
