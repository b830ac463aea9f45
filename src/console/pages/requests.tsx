import { listRequests, requestQuerySchema } from "../../admin/requests/list-requests.ts";
import { REQUEST_STATUSES } from "../../formats/request.ts";
import type { RequestSummary } from "../../inbox/receipt.ts";
import { REFRESH_SECONDS } from "../assets/script.ts";
import { type Pages, queryOf } from "../context.ts";
import { formatNumber } from "../format.ts";
import { Card, Empty } from "../parts/blocks.tsx";
import { Choice, Filters, isFiltered, SubjectChoice } from "../parts/filters.tsx";
import { FirstRequest } from "../parts/first-request.tsx";
import { Page } from "../parts/page.tsx";
import { Pager } from "../parts/pager.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Badge, Moment, Outcomes, RequestLink, SubjectLink } from "../parts/values.tsx";

const COLUMNS: Column<RequestSummary>[] = [
  { head: "Request", cell: ({ requestId }) => <RequestLink id={requestId} /> },
  { head: "Source", cell: ({ source }) => <SubjectLink kind="source" name={source} /> },
  { head: "Status", cell: ({ status }) => <Badge state={status} /> },
  { head: "Items", kind: "number", cell: ({ counts }) => formatNumber(counts.received) },
  { head: "Outcomes", kind: "prose", cell: ({ counts }) => <Outcomes counts={counts} /> },
  { head: "Received (UTC)", kind: "moment", cell: (row) => <Moment at={row.receivedAt} /> },
];

export function addRequests(pages: Pages): void {
  pages.get("/requests", async (c) => {
    const query = queryOf(c);
    const input = parse(requestQuerySchema, query);
    const page = input.ok ? await listRequests(c.env.context, input.value) : input;
    if (!page.ok) return showRefusal(c, page);
    const { requests, nextCursor } = page.value;
    const isNew = requests.length === 0 && !isFiltered(query) && !query.cursor;
    return c.render(
      <Page
        title="Requests"
        section="Requests"
        lead="Everything that was accepted, newest first."
        refreshSeconds={REFRESH_SECONDS}
      >
        {isNew ? (
          <FirstRequest />
        ) : (
          <>
            <Filters>
              <SubjectChoice kind="source" />
              <Choice name="status" of={REQUEST_STATUSES} />
            </Filters>
            <Card>
              <Table
                rows={requests}
                columns={COLUMNS}
                empty={<Empty title="No request matches" />}
              />
            </Card>
            <Pager nextCursor={nextCursor} />
          </>
        )}
      </Page>,
    );
  });
}
