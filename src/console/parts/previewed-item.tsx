import type { FC } from "hono/jsx";
import type { PreviewItem } from "../../admin/trials/preview.ts";
import { describeCall } from "../../formats/delivery.ts";
import { SUBJECT_REMARKS } from "../../formats/erasure-words.ts";
import { Code } from "./blocks.tsx";
import { RowName } from "./rows.tsx";
import { Reason } from "./timeline.tsx";
import { Badge } from "./values.tsx";

/** What one item would do, as an entry of a list. */
export const PreviewedItem: FC<{ item: PreviewItem }> = ({ item }) => (
  <li class="stack tight">
    <p class="row">
      <strong>Item {item.index}</strong>
      <Badge state={item.outcome} />
      <small>{[item.eventType, item.eventId].filter(Boolean).join(" · ")}</small>
    </p>
    {item.error && <Reason error={item.error} />}
    {item.subjectState && item.subjectState !== "named" && (
      <p>{SUBJECT_REMARKS[item.subjectState]}</p>
    )}
    {item.waitsFor && (
      <p>
        It would wait for the row <RowName row={item.waitsFor} />.
      </p>
    )}
    {item.flagged && (
      <p class="toned warn">
        The business key <code>{JSON.stringify(item.flagged)}</code> was used for other actions.
      </p>
    )}
    {item.rows.map(({ action, table, key, values }) => (
      <Code text={`${action} ${table} ${JSON.stringify({ ...key, ...values })}`} />
    ))}
    {item.calls.map((call) => (
      <Code text={`send ${call.destination} ${describeCall(call)}`} />
    ))}
  </li>
);
