import type { FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { useRequestContext } from "hono/jsx-renderer";
import { Button, Card } from "./blocks.tsx";
import { Table, type TableProps } from "./table.tsx";

interface PagerProps {
  nextCursor: string | null;
  next?: string;
}

/** Keeps the filters. Cursors lead only forward, so the way back is to the start. */
export const Pager: FC<PagerProps> = ({ nextCursor, next = "Older" }) => {
  const { pathname, searchParams } = new URL(useRequestContext().req.url);
  const isFirst = !searchParams.has("cursor");
  if (isFirst && nextCursor === null) return null;
  for (const name of ["cursor", "done"]) searchParams.delete(name);
  const first = `${pathname}?${searchParams}`;
  searchParams.set("cursor", nextCursor ?? "");
  return (
    <nav class="row" aria-label="Pages">
      {!isFirst && <Button href={first}>First page</Button>}
      {nextCursor !== null && <Button href={`${pathname}?${searchParams}`}>{next}</Button>}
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
