import type { FC } from "hono/jsx";
import { requestNamed, requestRefSchema } from "../../admin/requests/read-payload.ts";
import {
  checkHeld,
  confirmSnapshot,
  dismissSnapshot,
  listHeldSnapshots,
  snapshotQuerySchema,
} from "../../admin/snapshots/held-snapshots.ts";
import { ok } from "../../base/errors.ts";
import type { RequestSummary } from "../../inbox/receipt.ts";
import type { Pages } from "../context.ts";
import { capitalised } from "../format.ts";
import { requestLink } from "../links.ts";
import { Button, Card, Figures, Notice } from "../parts/blocks.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { addChange, addView, impossible } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Count, Moment, RequestLink, Sender } from "../parts/values.tsx";

const COLUMNS: Column<RequestSummary>[] = [
  { head: "Request", cell: ({ requestId }) => <RequestLink id={requestId} /> },
  { head: "Source", kind: "prose", cell: (row) => <Sender of={row} /> },
  { head: "Why", kind: "prose", cell: ({ snapshot }) => snapshot?.hold?.message },
  { head: "Received (UTC)", kind: "moment", cell: (row) => <Moment at={row.receivedAt} /> },
];

const DECISIONS = [
  {
    verb: "confirm",
    make: confirmSnapshot,
    effect: "Those rows will be deleted, unless a later request has written them.",
  },
  { verb: "dismiss", make: dismissSnapshot, effect: "The rows that it lacks will stay." },
] as const;

export function addSnapshots(pages: Pages): void {
  addView(pages, "/snapshots", [snapshotQuerySchema, listHeldSnapshots], (page) => (
    <Page
      title="Held snapshots"
      section="Requests"
      lead="Each has applied its items, and waits for a decision on the rows that it lacks."
      refreshSeconds={REFRESH_SECONDS}
    >
      <PagedTable
        rows={page.snapshots}
        columns={COLUMNS}
        empty="No snapshot is held"
        nextCursor={page.nextCursor}
      />
    </Page>
  ));

  for (const { verb, make, effect } of DECISIONS) {
    addChange(pages, `/requests/:requestId/${verb}`, {
      section: "Requests",
      target: requestRefSchema,
      async ask(context, { requestId }) {
        const request = await requestNamed(context, requestId);
        if (!request.ok) return request;
        const held = checkHeld(request.value.snapshot, verb);
        if (!held.ok) return impossible(`Nothing to ${verb}`, held, requestLink(requestId));
        return ok({
          title: `${capitalised(verb)} this snapshot?`,
          effect: `${held.value.hold?.message} ${effect}`,
          verb: capitalised(verb),
          backTo: requestLink(requestId),
        });
      },
      make,
      report: () => ({ tone: "good", text: `The snapshot was ${verb}ed, and queued to finish.` }),
      next: ({ requestId }) => requestLink(requestId),
    });
  }
}

export const SnapshotCard: FC<{ request: RequestSummary }> = ({
  request: { requestId, snapshot },
}) => {
  if (!snapshot) return null;
  const { status, rows, lacking, deleted, hold } = snapshot;
  const decisions = status === "held" && (
    <>
      <Button href={`${requestLink(requestId)}/dismiss`}>Dismiss</Button>{" "}
      {hold?.reason !== "no_scope" && (
        <Button href={`${requestLink(requestId)}/confirm`}>Confirm</Button>
      )}
    </>
  );
  return (
    <>
      {status === "held" && <Notice tone="bad">{hold?.message}</Notice>}
      <Card title={`Snapshot: ${status}`} aside={decisions} padded>
        <Figures
          of={{
            "Rows before": <Count value={rows} />,
            Lacking: <Count value={lacking} />,
            Deleted: <Count value={deleted} />,
          }}
        />
      </Card>
    </>
  );
};
