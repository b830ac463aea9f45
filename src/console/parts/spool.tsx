import type { FC } from "hono/jsx";
import prettyBytes from "pretty-bytes";
import { isoTime } from "../../base/time.ts";
import type { LocatedRequest } from "../../inbox/spool/locate.ts";
import type { Status } from "../../monitor/status-schema.ts";
import { formatNumber } from "../format.ts";
import { Card, Facts, Figures, Notice } from "./blocks.tsx";
import { Page, REFRESH_SECONDS } from "./page.tsx";
import { Ago, Badge, Moment, SubjectLink } from "./values.tsx";

export const SpoolCard: FC<{ spool: Status["spool"] }> = ({ spool }) => {
  if (!spool) return null;
  const bound = spool.isCut ? "at least " : "";
  return (
    <Card
      title="Held in the bucket"
      footer="Search finds a held request by its whole requestId. The size leaves out large payloads."
      padded
    >
      <Figures
        of={{
          Requests: bound + formatNumber(spool.requests),
          Size: bound + prettyBytes(spool.bytes),
          "The oldest came": spool.oldestAt && <Ago at={spool.oldestAt} />,
        }}
      />
    </Card>
  );
};

/** It needs no call to D1. */
export const SpooledRequestPage: FC<{ request: LocatedRequest }> = ({ request }) => (
  <Page
    title="Request"
    code={request.id}
    section="Requests"
    lead={
      <>
        <Badge state="spooled" /> for <SubjectLink kind="source" name={request.source} />,{" "}
        <Ago at={isoTime(request.receivedAt)} />
      </>
    }
    refreshSeconds={REFRESH_SECONDS}
  >
    <Notice tone="warn">
      It was accepted, and is held in the bucket until D1 takes it. Its items run then, and this
      page shows their outcomes and the payload.
    </Notice>
    <Card title="Receipt" padded>
      <Facts
        of={{
          "Received (UTC)": <Moment at={isoTime(request.receivedAt)} />,
          Items: formatNumber(request.itemCount),
          Size: prettyBytes(request.sizeBytes),
        }}
      />
    </Card>
  </Page>
);
