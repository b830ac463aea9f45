import { deliveryQuerySchema, listDeliveries } from "../../admin/deliveries/list-deliveries.ts";
import { DELIVERY_STATUSES } from "../../formats/delivery.ts";
import type { Pages } from "../context.ts";
import { Empty } from "../parts/blocks.tsx";
import { DELIVERY_COLUMNS } from "../parts/deliveries.tsx";
import { Choice, Filters, isFiltered, SubjectChoice } from "../parts/filters.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { PagedTable } from "../parts/table.tsx";
import { addView } from "../parts/view.ts";

export function addDeliveries(pages: Pages): void {
  addView(pages, "/deliveries", [deliveryQuerySchema, listDeliveries], (page, { query }) => {
    const { deliveries, nextCursor } = page;
    const empty = isFiltered(query) ? (
      <Empty title="No delivery matches" />
    ) : (
      <Empty title="No deliveries">One appears when a handler sends to a destination.</Empty>
    );
    return (
      <Page
        title="Deliveries"
        lead="Calls owed to destinations, newest first."
        refreshSeconds={REFRESH_SECONDS}
      >
        {(deliveries.length > 0 || isFiltered(query)) && (
          <Filters>
            <SubjectChoice kind="destination" />
            <Choice name="status" of={DELIVERY_STATUSES} />
          </Filters>
        )}
        <PagedTable
          rows={deliveries}
          columns={DELIVERY_COLUMNS}
          empty={empty}
          nextCursor={nextCursor}
        />
      </Page>
    );
  });
}
