import { deliveryQuerySchema, listDeliveries } from "../../admin/deliveries/list-deliveries.ts";
import { DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { REFRESH_SECONDS } from "../assets/script.ts";
import { type Pages, queryOf } from "../context.ts";
import { Card, Empty } from "../parts/blocks.tsx";
import { DELIVERY_COLUMNS } from "../parts/deliveries.tsx";
import { Choice, Filters, isFiltered, SubjectChoice } from "../parts/filters.tsx";
import { Page } from "../parts/page.tsx";
import { Pager } from "../parts/pager.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { Table } from "../parts/table.tsx";

export function addDeliveries(pages: Pages): void {
  pages.get("/deliveries", async (c) => {
    const query = queryOf(c);
    const input = parse(deliveryQuerySchema, query);
    const page = input.ok ? await listDeliveries(c.env.context, input.value) : input;
    if (!page.ok) return showRefusal(c, page);
    const { deliveries, nextCursor } = page.value;
    const empty = isFiltered(query) ? (
      <Empty title="No delivery matches" />
    ) : (
      <Empty title="No deliveries">One appears when a handler sends to a destination.</Empty>
    );
    return c.render(
      <Page
        title="Deliveries"
        section="Deliveries"
        lead="Calls owed to destinations, newest first."
        refreshSeconds={REFRESH_SECONDS}
      >
        {(deliveries.length > 0 || isFiltered(query)) && (
          <Filters>
            <SubjectChoice kind="destination" />
            <Choice name="status" of={DELIVERY_STATUSES} />
          </Filters>
        )}
        <Card>
          <Table rows={deliveries} columns={DELIVERY_COLUMNS} empty={empty} />
        </Card>
        <Pager nextCursor={nextCursor} />
      </Page>,
    );
  });
}
