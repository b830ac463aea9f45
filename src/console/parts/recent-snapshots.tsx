import type { FC } from "hono/jsx";
import { listRequests } from "../../admin/requests/list-requests.ts";
import type { Context } from "../../engine/context.ts";
import type { RequestSummary } from "../../inbox/receipt.ts";
import { link } from "../links.ts";
import { Card } from "./blocks.tsx";
import { type Column, Table } from "./table.tsx";
import { Badge, Count, Moment, RequestLink } from "./values.tsx";

/** Enough to see what is usual for the source. Its list of requests has the rest. */
const SHOWN_SNAPSHOTS = 5;

const COLUMNS: Column<RequestSummary>[] = [
  { head: "Request", cell: ({ requestId }) => <RequestLink id={requestId} /> },
  { head: "Status", cell: ({ snapshot, status }) => <Badge state={snapshot?.status ?? status} /> },
  { head: "Items", kind: "number", cell: ({ counts }) => <Count value={counts.received} /> },
  figure("Rows before", "rows"),
  figure("Lacking", "lacking"),
  figure("Deleted", "deleted"),
  { head: "Hold", kind: "prose", cell: ({ snapshot }) => snapshot?.hold?.message },
  { head: "Received (UTC)", kind: "moment", cell: (row) => <Moment at={row.receivedAt} /> },
];

function figure(head: string, name: "rows" | "lacking" | "deleted"): Column<RequestSummary> {
  return {
    head,
    kind: "number",
    cell: ({ snapshot }) => snapshot && <Count value={snapshot[name]} />,
  };
}

/** Null unless the source's requests are snapshots. */
export async function readRecentSnapshots(
  context: Context,
  source: string,
): Promise<RequestSummary[] | null> {
  if (!context.config.sources.get(source)?.snapshot) return null;
  const page = await listRequests(context, { source, limit: SHOWN_SNAPSHOTS });
  return page.ok ? page.value.requests : null;
}

export const RecentSnapshots: FC<{ source: string; requests: RequestSummary[] }> = (recent) => (
  <Card
    title="Recent snapshots"
    aside={<a href={link("/snapshots", { source: recent.source })}>All that are held</a>}
  >
    <Table rows={recent.requests} columns={COLUMNS} empty="No snapshot has arrived" />
  </Card>
);
