import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";

export interface Column<Row> {
  head: string;
  cell(row: Row): Child;
  /** Only `prose` wraps, so use it for any text that comes from a sender. */
  kind?: "number" | "prose" | "moment" | "actions";
}

export interface TableProps<Row> {
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  /** Shown in place of a table with no rows. */
  empty?: Child;
  /** Columns of equal width, so that two tables line up. */
  even?: boolean;
}

/** On a narrow screen each row becomes a block, and each cell shows its `data-label`. */
export function Table<Row>({ rows, columns, empty, even }: TableProps<Row>): JSX.Element {
  if (rows.length === 0) return <>{empty}</>;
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
