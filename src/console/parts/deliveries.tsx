import { requestLineOf } from "../../formats/delivery.ts";
import type { Delivery } from "../../outbox/show-deliveries.ts";
import { cut } from "../format.ts";
import type { Column } from "./table.tsx";
import { markerOf, Reply } from "./timeline.tsx";
import { Badge, DeliveryLink, Moment, RequestLink, SubjectLink } from "./values.tsx";

export const RESEND_EFFECT =
  "The destination is called again, with the same key and body. " +
  "One that ignores the key will act twice if an earlier call reached it.";

const SHOWN_CALL_CHARS = 40;

export const DELIVERY_COLUMNS: Column<Delivery>[] = [
  { head: "Delivery", cell: ({ key }) => <DeliveryLink id={key} /> },
  { head: "Destination", cell: (row) => <SubjectLink kind="destination" name={row.destination} /> },
  { head: "Call", cell: (row) => <code>{cut(requestLineOf(row), SHOWN_CALL_CHARS)}</code> },
  {
    head: "Status",
    cell: ({ status, marked, blockedBy, replacedBy, reply }) => (
      <>
        <Badge state={status} />
        {marked && <small> marked by {markerOf(marked)}</small>}
        {blockedBy && (
          <small>
            {" "}
            blocked by <DeliveryLink id={blockedBy.key} />
          </small>
        )}
        {replacedBy && (
          <small>
            {" "}
            dropped for <DeliveryLink id={replacedBy} />
          </small>
        )}
        {reply && (
          <small>
            {" "}
            reply <RequestLink id={reply.requestId} /> {reply.status}
          </small>
        )}
      </>
    ),
  },
  {
    head: "Last reply",
    cell: ({ attempts }) => attempts.slice(-1).map((call) => <Reply call={call} />),
  },
  { head: "Calls", kind: "number", cell: ({ attempts }) => attempts.at(-1)?.number ?? 0 },
  { head: "Request", cell: ({ requestId }) => requestId && <RequestLink id={requestId} /> },
  { head: "Created (UTC)", kind: "moment", cell: ({ createdAt }) => <Moment at={createdAt} /> },
];

export const REPAIRS = [
  {
    repair: "resend",
    path: "resend",
    verb: "Resend",
    done: "The delivery was queued again, with the same key and body.",
    effect: RESEND_EFFECT,
  },
  {
    repair: "markDelivered",
    path: "mark-delivered",
    verb: "Mark as delivered",
    done: "The delivery was marked as delivered.",
    effect: "No further call is made. Do this once you have seen that the destination has it.",
  },
  {
    repair: "discard",
    path: "discard",
    verb: "Discard",
    done: "The delivery was discarded.",
    effect: "No further call is made. It can still be resent until retention removes it.",
  },
] as const;
