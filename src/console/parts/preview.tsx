import type { FC } from "hono/jsx";
import type { Preview, PreviewItem } from "../../admin/trials/preview.ts";
import type { Result } from "../../base/errors.ts";
import { Code, Notice } from "./blocks.tsx";
import { Reason, RowName } from "./timeline.tsx";
import { Badge, Outcomes } from "./values.tsx";

export const PreviewResult: FC<{ result: Result<Preview> }> = ({ result }) => {
  if (!result.ok) return <Notice tone="bad">{result.detail}</Notice>;
  const { counts, items } = result.value;
  if (items.length === 0) return <Notice tone="quiet">The body has no items.</Notice>;
  return (
    <div class="card">
      <div class="heading">
        <h3>What would happen</h3>
        <Outcomes counts={counts} />
      </div>
      <ol class="entries">
        {items.map((item) => (
          <Item item={item} />
        ))}
      </ol>
    </div>
  );
};

const Item: FC<{ item: PreviewItem }> = ({ item }) => (
  <li class="stack tight">
    <p class="row">
      <strong>Item {item.index}</strong>
      <Badge state={item.outcome} />
      <small>{[item.eventType, item.eventId].filter(Boolean).join(" · ")}</small>
    </p>
    {item.error && <Reason error={item.error} />}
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
    {item.calls.map(({ destination, body }) => (
      <Code text={`send ${destination} ${body}`} />
    ))}
  </li>
);
