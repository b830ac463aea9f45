import type { FC } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import type { RowKey } from "../../admin/rows/show-rows.ts";
import type { RowTrace } from "../../admin/rows/trace-row.ts";
import { stringifyJson } from "../../base/json.ts";
import { rowIdPrefix } from "../../formats/row-id.ts";
import type { ConsoleEnv } from "../context.ts";
import { cut } from "../format.ts";
import { rowLink, searchLink } from "../links.ts";
import { Facts } from "./blocks.tsx";
import { ItemLink, Moment } from "./values.tsx";

/** A cell may hold 2 MB. `sluice row` prints it whole. */
const SHOWN_CELL_CHARS = 4000;

const VERBS = { write: "Written", remove: "Removed", replace: "Left out of a list" };

/** It leads to the row's page, unless the row is of a table or key that no target has. */
export const RowName: FC<{ row: RowKey }> = ({ row }) => {
  const { targets } = useRequestContext<ConsoleEnv>().env.context.config;
  const prefix = rowIdPrefix(row.table, Object.keys(row.key));
  const name = (
    <code>
      {row.table} {JSON.stringify(row.key)}
    </code>
  );
  const isTarget = targets.some((target) => target.rowIdPrefix === prefix);
  return isTarget ? <a href={rowLink(row)}>{name}</a> : name;
};

/** Each cell is JSON, so that the text "null" and an empty one can be told from a null. */
export const RowCells: FC<{ trace: RowTrace }> = ({ trace: { row, awaited } }) => {
  if (!row) return <p>There is no such row.{awaited && " An item is waiting for it."}</p>;
  const cells = Object.entries(row).map(([column, cell]) => [
    column,
    <code>{cut(stringifyJson(cell), SHOWN_CELL_CHARS)}</code>,
  ]);
  return cells.length > 0 ? <Facts of={Object.fromEntries(cells)} /> : <p>The row exists.</p>;
};

export const Writer: FC<{ writer: RowTrace["writers"][number] }> = ({ writer }) => {
  const { action, requestId, index, receivedAt, eventId, columns } = writer;
  return (
    <>
      {VERBS[action]}
      {columns && columns.length > 0 && ` (${columns.join(", ")})`} by{" "}
      {requestId === null || receivedAt === null ? (
        "a request that is past retention"
      ) : (
        <>
          <ItemLink requestId={requestId} index={index} />, received <Moment at={receivedAt} />
        </>
      )}
      {eventId !== null && (
        <>
          , as event <a href={searchLink(eventId)}>{eventId}</a>
        </>
      )}
      .
    </>
  );
};
