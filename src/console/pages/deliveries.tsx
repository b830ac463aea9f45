import type { FC } from "hono/jsx";
import {
  deliveryKeySchema,
  deliveryQuerySchema,
  type FullDelivery,
  getDelivery,
  listDeliveries,
} from "../../admin/deliveries/list-deliveries.ts";
import { OPEN_DELIVERY_STATUSES, requestLineOf } from "../../formats/delivery.ts";
import { canRepair } from "../../outbox/rules/state.ts";
import type { Pages } from "../context.ts";
import { cut } from "../format.ts";
import { deliveryLink } from "../links.ts";
import { Button, Card, Code, Empty, Facts, Notice } from "../parts/blocks.tsx";
import { DELIVERY_COLUMNS, REPAIRS } from "../parts/deliveries.tsx";
import { Filters, isFiltered } from "../parts/filters.tsx";
import { Page, PROGRESS_REFRESH_SECONDS, REFRESH_SECONDS } from "../parts/page.tsx";
import { addView } from "../parts/routes.tsx";
import { PagedTable } from "../parts/table.tsx";
import { Blocker, deliveryEntries, markerOf, StoredReply, Timeline } from "../parts/timeline.tsx";
import {
  Badge,
  DeliveryLink,
  ItemLink,
  Moment,
  SubjectLink,
  TenantLink,
} from "../parts/values.tsx";

const SHOWN_BODY_CHARS = 16_000;
const CUT_BODY = "This is only its start. `sluice deliveries KEY` prints all of it.";

export function addDeliveries(pages: Pages): void {
  addView(pages, "/deliveries", [deliveryQuerySchema, listDeliveries], (page, { query }) => {
    const { deliveries, nextCursor } = page;
    const empty = isFiltered(query) ? (
      "No delivery matches"
    ) : (
      <Empty title="No deliveries">One appears when a handler sends to a destination.</Empty>
    );
    return (
      <Page
        title="Deliveries"
        lead="Calls owed to destinations, newest first."
        refreshSeconds={REFRESH_SECONDS}
      >
        {(deliveries.length > 0 || isFiltered(query)) && <Filters of="Deliveries" />}
        <PagedTable
          rows={deliveries}
          columns={DELIVERY_COLUMNS}
          empty={empty}
          nextCursor={nextCursor}
        />
      </Page>
    );
  });

  addView(pages, "/deliveries/:key", [deliveryKeySchema, getDelivery], (delivery) => {
    const { key, destination, status, body } = delivery;
    const repairs = REPAIRS.filter(({ repair }) => !delivery.erasedAt && canRepair(repair, status));
    return (
      <Page
        title={`Delivery to ${destination}`}
        section="Deliveries"
        actions={repairs.map(({ path, verb }) => (
          <Button href={`${deliveryLink(key)}/${path}`}>{verb}</Button>
        ))}
        refreshSeconds={refreshSecondsOf(delivery)}
      >
        {status === "unknown" && (
          <Notice tone="warn">
            The last call may or may not have taken effect. Ask the destination, then resend this or
            mark it as delivered.
          </Notice>
        )}
        {delivery.erasedAt && (
          <Notice tone="quiet">
            Its path, body and answers were erased with its subject's data at{" "}
            <Moment at={delivery.erasedAt} /> UTC, so it cannot be sent again.
          </Notice>
        )}
        <Card padded>
          <DeliveryFacts delivery={delivery} />
        </Card>
        <Card title="Calls" aside={<small>Times are UTC</small>}>
          <Timeline of={deliveryEntries(delivery)} />
        </Card>
        {delivery.format !== "none" && (
          <Card title="Body" footer={body.length > SHOWN_BODY_CHARS && CUT_BODY} padded>
            <Code text={cut(body, SHOWN_BODY_CHARS)} />
          </Card>
        )}
      </Page>
    );
  });
}

function refreshSecondsOf({ status, held, blockedBy }: FullDelivery): number | undefined {
  if (!OPEN_DELIVERY_STATUSES.some((open) => open === status)) return undefined;
  return held || blockedBy || status === "retrying" ? REFRESH_SECONDS : PROGRESS_REFRESH_SECONDS;
}

export const DeliveryFacts: FC<{ delivery: FullDelivery }> = ({ delivery }) => {
  const { requestId, index, finishedAt, orderKey, blockedBy, replacedBy, reply, marked } = delivery;
  return (
    <Facts
      of={{
        Status: <Badge state={delivery.status} />,
        "Marked as delivered": marked && (
          <>
            By {markerOf(marked)} at <Moment at={marked.at} />, and not by a call
          </>
        ),
        Destination: <SubjectLink kind="destination" name={delivery.destination} />,
        Tenant: delivery.tenant && <TenantLink tenant={delivery.tenant} />,
        Name: delivery.name,
        Call: <code>{requestLineOf(delivery)}</code>,
        "Order key": orderKey && <code>{orderKey}</code>,
        "Blocked by": blockedBy && <Blocker blocker={blockedBy} />,
        "Dropped for": replacedBy && <DeliveryLink id={replacedBy} />,
        Reply: reply && <StoredReply reply={reply} />,
        Key: <code>{delivery.key}</code>,
        "Owed for": requestId !== null && index !== null && (
          <ItemLink requestId={requestId} index={index} />
        ),
        "Created (UTC)": <Moment at={delivery.createdAt} />,
        Finished: finishedAt && <Moment at={finishedAt} />,
      }}
    />
  );
};
