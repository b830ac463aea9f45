import type { FC } from "hono/jsx";
import prettyBytes from "pretty-bytes";
import { z } from "zod";
import { databaseOf } from "../../admin/databases.ts";
import { cursorSchema } from "../../admin/page.ts";
import {
  downloadPayload,
  getPayload,
  isDiscarded,
  NO_SUCH_REQUEST,
  requestIdSchema,
  requestRefSchema,
  type StoredPayload,
} from "../../admin/requests/read-payload.ts";
import { readReplyOrigins } from "../../admin/trace/reply-origins.ts";
import type { Result } from "../../base/errors.ts";
import { withErasedNamed } from "../../formats/erasure-words.ts";
import { isFinal } from "../../formats/request.ts";
import { type Receipt, receiptOf } from "../../inbox/receipt.ts";
import type { StoredRequest } from "../../inbox/requests.ts";
import { locateRequest } from "../../inbox/spool/locate.ts";
import { type Pages, queryOf } from "../context.ts";
import { capitalised, counted, cut, formatNumber } from "../format.ts";
import { link, requestLink, searchLink } from "../links.ts";
import { Button, Card, Code, Facts, Figures, Notice } from "../parts/blocks.tsx";
import { DELIVERY_COLUMNS } from "../parts/deliveries.tsx";
import { Page, PROGRESS_REFRESH_SECONDS, REFRESH_SECONDS } from "../parts/page.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { REJECTIONS_PER_PAGE, Rejections, readRepairs } from "../parts/rejections.tsx";
import { SpooledRequestPage } from "../parts/spool.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { attemptEntry, ReplyTo, Timeline } from "../parts/timeline.tsx";
import { Ago, Badge, Count, Moment, Sender } from "../parts/values.tsx";
import { SnapshotCard } from "./snapshots.tsx";

/** It bounds the page, whatever the size of the payload. */
const SHOWN_PAYLOAD_CHARS = 16_000;

/** A page that refreshes itself reads the payload each time. A larger one is shown when final. */
const MAX_REREAD_BYTES = 250_000;

const inputSchema = requestRefSchema.extend({
  /** The index of the last rejected item on the page before. */
  cursor: z.coerce.number().int().optional(),
  deliveriesAfter: cursorSchema.optional(),
});

export function addRequest(pages: Pages): void {
  pages.get("/requests/:requestId", async (c) => {
    const { context } = c.env;
    const input = parse(inputSchema, { ...queryOf(c), ...c.req.param() });
    if (!input.ok) return showRefusal(c, input);
    const request = await locateRequest(context, input.value.requestId);
    if (!request) return showRefusal(c, NO_SUCH_REQUEST);
    if (request.isSpooled) return c.render(<SpooledRequestPage request={request} />);
    const { id, status, sizeBytes } = request;
    const { cursor: errorsAfter, deliveriesAfter } = input.value;
    const receipt = await receiptOf(context, request, { errorsAfter, deliveriesAfter });
    const repairs = await readRepairs(context, request.seq, receipt);
    const wasDiscarded = await isDiscarded(context, request);
    const origin = (await readReplyOrigins(context.db, [request])).get(id);
    const isRead = isFinal(status) || sizeBytes <= MAX_REREAD_BYTES;
    const payload = isRead ? await getPayload(context, input.value) : undefined;
    const rejected = receipt.errors.slice(0, REJECTIONS_PER_PAGE).map(({ index }) => index);
    const items = payload?.ok ? await payload.value.reader.read(rejected, Infinity) : undefined;
    const start = payload?.ok
      ? await payload.value.reader.start(SHOWN_PAYLOAD_CHARS + 1)
      : undefined;
    const texts = items?.map(({ text }) => text);
    return c.render(
      <Page
        title="Request"
        code={id}
        section="Requests"
        lead={
          <>
            <Badge state={status} /> to <Sender of={request} />, <Ago at={receipt.receivedAt} />
          </>
        }
        actions={
          <>
            <Button href={searchLink(id)}>Timeline</Button>
            {!wasDiscarded && (
              <Actions
                receipt={receipt}
                canRetry={request.layout.kind !== "erased"}
                hasOpenItems={repairs.open > 0}
              />
            )}
          </>
        }
        refreshSeconds={refreshSecondsOf(receipt)}
      >
        {wasDiscarded && (
          <Notice tone="quiet">An operator has discarded it, so it will not run again.</Notice>
        )}
        <Erased request={request} />
        {origin && (
          <Notice tone="quiet">
            <ReplyTo origin={origin} />
          </Notice>
        )}
        <Counts counts={receipt.counts} hasOpenItems={repairs.open > 0} />
        <SnapshotCard request={receipt} />
        <Rejections receipt={receipt} repairs={repairs} texts={texts} />
        <div class="pair">
          <Card title="Receipt" padded>
            <Facts
              of={{
                "Received (UTC)": <Moment at={receipt.receivedAt} />,
                Finished: receipt.finishedAt && <Moment at={receipt.finishedAt} />,
                "Next attempt": receipt.nextAttemptAt && <Ago at={receipt.nextAttemptAt} />,
                Size: prettyBytes(sizeBytes),
                Database: databaseOf(context).database,
              }}
            />
          </Card>
          {receipt.attempts.length > 0 && (
            <Card
              title="Attempts"
              footer={receipt.attempts[0]?.number !== 1 && "Earlier attempts are not kept."}
            >
              <Timeline of={receipt.attempts.map(attemptEntry)} />
            </Card>
          )}
        </div>
        <Deliveries receipt={receipt} />
        <Payload requestId={id} payload={payload} text={start} />
      </Page>,
    );
  });

  pages.get("/requests/:requestId/payload", async (c) => {
    const requestId = requestIdSchema.parse(c.req.param("requestId"));
    const download = await downloadPayload(c.env.context, { requestId });
    return download.ok ? download.value : showRefusal(c, download);
  });
}

function refreshSecondsOf({ status }: Receipt): number | undefined {
  if (isFinal(status)) return undefined;
  return status === "queued" || status === "processing"
    ? PROGRESS_REFRESH_SECONDS
    : REFRESH_SECONDS;
}

const Erased: FC<{ request: StoredRequest }> = ({ request: { layout, itemCount } }) => {
  if (layout.kind === "erased") {
    return (
      <Notice tone="quiet">Its payload and headers were erased with its subject's data.</Notice>
    );
  }
  if (!layout.erasedItems) return null;
  return (
    <Notice tone="quiet">
      An erasure has removed {formatNumber(layout.erasedItems)} of its {counted(itemCount, "item")}.
    </Notice>
  );
};

const Actions: FC<{ receipt: Receipt; hasOpenItems: boolean; canRetry: boolean }> = ({
  receipt: { requestId, status },
  canRetry,
  hasOpenItems,
}) => (
  <>
    {status === "dead" && <Button href={`${requestLink(requestId)}/discard`}>Discard</Button>}
    {canRetry && (status === "dead" || hasOpenItems) && (
      <Button href={link("/replays/preview", { mode: "retry", requestId })} primary>
        Retry
      </Button>
    )}
  </>
);

const Counts: FC<{ counts: Receipt["counts"]; hasOpenItems: boolean }> = ({
  counts,
  hasOpenItems,
}) => {
  const figures = Object.entries(counts).map(([name, value]) => [
    capitalised(name),
    <Count value={value} tone={name === "rejected" && hasOpenItems ? "bad" : undefined} />,
  ]);
  return (
    <Card padded>
      <Figures of={Object.fromEntries(figures)} />
    </Card>
  );
};

const Deliveries: FC<{ receipt: Receipt }> = ({ receipt: { deliveries, nextDeliveriesAfter } }) => (
  <>
    {deliveries.length > 0 && (
      <Card
        title="Deliveries"
        aside={nextDeliveriesAfter && <small>{deliveries.length} shown. There are more.</small>}
      >
        <Table rows={deliveries} columns={DELIVERY_COLUMNS} />
      </Card>
    )}
    <Pager name="deliveriesAfter" nextCursor={nextDeliveriesAfter ?? null} next="More deliveries" />
  </>
);

const Payload: FC<{ requestId: string; payload?: Result<StoredPayload>; text?: string }> = (
  props,
) => {
  const { requestId, payload, text } = props;
  if (payload && !payload.ok) {
    return (
      <Card title="Payload" padded>
        <p class="muted">{payload.detail}</p>
      </Card>
    );
  }
  const isCut = text !== undefined && text.length > SHOWN_PAYLOAD_CHARS;
  return (
    <Card
      title="Payload"
      aside={<a href={`${requestLink(requestId)}/payload`}>Download</a>}
      footer={isCut && "This is only its start. The download has all of it."}
      padded
    >
      {text === undefined ? (
        <p class="muted">A payload this large is shown once the request has finished.</p>
      ) : (
        <Code text={withErasedNamed(cut(text, SHOWN_PAYLOAD_CHARS))} />
      )}
    </Card>
  );
};
