import { listRequests, requestQuerySchema } from "../../admin/requests/list-requests.ts";
import type { RequestSummary } from "../../inbox/receipt.ts";
import type { Pages } from "../context.ts";
import { formatNumber } from "../format.ts";
import { Filters, isFiltered } from "../parts/filters.tsx";
import { FirstRequest } from "../parts/first-request.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Badge, Moment, Outcomes, RequestLink, Sender } from "../parts/values.tsx";

const COLUMNS: Column<RequestSummary>[] = [
  { head: "Request", cell: ({ requestId }) => <RequestLink id={requestId} /> },
  { head: "Source", kind: "prose", cell: (row) => <Sender of={row} /> },
  { head: "Status", cell: ({ status }) => <Badge state={status} /> },
  { head: "Items", kind: "number", cell: ({ counts }) => formatNumber(counts.received) },
  { head: "Outcomes", kind: "prose", cell: ({ counts }) => <Outcomes counts={counts} /> },
  { head: "Received (UTC)", kind: "moment", cell: (row) => <Moment at={row.receivedAt} /> },
];

export function addRequests(pages: Pages): void {
  addView(pages, "/requests", [requestQuerySchema, listRequests], (page, { query }) => {
    const { requests, nextCursor } = page;
    const isNew = requests.length === 0 && !isFiltered(query) && !query.cursor;
    return (
      <Page
        title="Requests"
        lead="Everything that was accepted, newest first."
        refreshSeconds={REFRESH_SECONDS}
      >
        {isNew ? (
          <FirstRequest />
        ) : (
          <>
            <Filters of="Requests" />
            <PagedTable
              rows={requests}
              columns={COLUMNS}
              empty="No request matches"
              nextCursor={nextCursor}
            />
          </>
        )}
      </Page>
    );
  });
}
