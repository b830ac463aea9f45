import type { FC } from "hono/jsx";
import { type Replay, showWait } from "../../admin/replays/show-replays.ts";
import { getItem, type Item } from "../../admin/requests/read-item.ts";
import {
  type ItemRef,
  isDiscarded,
  itemRefSchema,
  requestNamed,
} from "../../admin/requests/read-payload.ts";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { waitsOf } from "../../replay/queued.ts";
import type { Pages } from "../context.ts";
import { itemLink } from "../links.ts";
import { Button, Card, Code, Notice } from "../parts/blocks.tsx";
import { Page, PROGRESS_REFRESH_SECONDS, REFRESH_SECONDS } from "../parts/page.tsx";
import { Wait } from "../parts/replay.tsx";
import { addView } from "../parts/routes.tsx";
import { Reason } from "../parts/timeline.tsx";
import { Badge, Moment, RequestLink, SubjectLink } from "../parts/values.tsx";
import { addResubmit } from "./resubmit.tsx";

/** An item, with what its request means for it. */
interface LiveItem extends Item {
  isRequestDead: boolean;
  isRequestDiscarded: boolean;
  wait?: Replay["waitsFor"][number];
}

export function addItem(pages: Pages): void {
  addView(pages, "/requests/:requestId/items/:index", [itemRefSchema, readLiveItem], (item) => {
    const { requestId, index, source, outcome, error, isDue, discardedAt } = item;
    const state = discardedAt ? "discarded" : isDue ? "queued" : outcome;
    return (
      <Page
        title={`Item ${index}`}
        section="Requests"
        lead={
          <>
            {state && <Badge state={state} />} in request <RequestLink id={requestId} /> to{" "}
            <SubjectLink kind="source" name={source} />
          </>
        }
        actions={outcome === "rejected" && !item.isRequestDiscarded && <Actions item={item} />}
        refreshSeconds={refreshSecondsOf(item)}
      >
        {isDue && <Due item={item} />}
        {discardedAt && (
          <Notice tone="quiet">
            It was discarded{item.isRequestDiscarded && " with its request"} at{" "}
            <Moment at={discardedAt} /> UTC.
          </Notice>
        )}
        {error && (
          <Card title={isDue ? "Why it was rejected last time" : "Why it was rejected"} padded>
            <Reason error={error} isPast={state !== "rejected"} />
          </Card>
        )}
        {item.edit !== null && (
          <Card title="As edited" padded>
            <Code text={item.edit} />
          </Card>
        )}
        <Card title="As received" footer={item.isTruncated && "This is only its start."} padded>
          {item.isErased ? (
            <p class="muted">It was erased with its subject's data.</p>
          ) : (
            <Code text={item.text} />
          )}
        </Card>
      </Page>
    );
  });

  addResubmit(pages);
}

async function readLiveItem(context: Context, target: ItemRef): Promise<Result<LiveItem>> {
  const item = await getItem(context, target);
  if (!item.ok) return item;
  const request = await requestNamed(context, target.requestId);
  if (!request.ok) return request;
  const paused = item.value.isDue ? await context.db.all(selectPaused("source")) : [];
  const [wait] = waitsOf([request.value], paused).map(showWait);
  return ok({
    ...item.value,
    isRequestDead: request.value.status === "dead",
    isRequestDiscarded: await isDiscarded(context, request.value),
    wait,
  });
}

function refreshSecondsOf({ isDue, outcome, wait, isRequestDead }: LiveItem): number | undefined {
  if (isDue && !wait && !isRequestDead) return PROGRESS_REFRESH_SECONDS;
  return isDue || outcome === "waiting" ? REFRESH_SECONDS : undefined;
}

const Due: FC<{ item: LiveItem }> = ({ item: { wait, isRequestDead } }) => {
  if (isRequestDead) {
    return <Notice tone="warn">Its request is dead. It runs again once that is retried.</Notice>;
  }
  if (!wait) return <Notice tone="busy">It is queued to run again.</Notice>;
  return (
    <Notice tone="warn">
      It is queued to run again, and waits <Wait wait={wait} />
    </Notice>
  );
};

const Actions: FC<{ item: Item }> = ({ item: { requestId, index, discardedAt, isErased } }) => (
  <>
    {!discardedAt && <Button href={`${itemLink(requestId, index)}/discard`}>Discard</Button>}
    {!isErased && (
      <Button href={`${itemLink(requestId, index)}/resubmit`} primary={!discardedAt}>
        Edit and resubmit
      </Button>
    )}
  </>
);
