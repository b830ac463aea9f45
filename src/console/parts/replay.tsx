import type { FC } from "hono/jsx";
import type { Replay } from "../../admin/replays/show-replays.ts";
import { counted, formatNumber } from "../format.ts";
import { Facts, Notice } from "./blocks.tsx";
import { Reason } from "./timeline.tsx";
import { ItemLink, Moment, RequestLink, SubjectLink } from "./values.tsx";

/** A replay may name a thousand. */
const SHOWN_REQUEST_IDS = 20;

type Scope = Pick<
  Replay,
  "source" | "tenant" | "from" | "to" | "requestIds" | "cause" | "includeIgnored"
>;

export const ScopeFacts: FC<{ scope: Scope }> = ({ scope: { source, from, to, ...scope } }) => (
  <Facts
    of={{
      Source: source ? <SubjectLink kind="source" name={source} /> : "All",
      Tenant: scope.tenant,
      Cause: scope.cause && <code>{scope.cause}</code>,
      Requests: scope.requestIds && <RequestLinks ids={scope.requestIds} />,
      "From (UTC)": from && <Moment at={from} />,
      "Before (UTC)": to && <Moment at={to} />,
      "Ignored items": scope.includeIgnored && "Run again too",
    }}
  />
);

const RequestLinks: FC<{ ids: readonly string[]; count?: number }> = ({
  ids,
  count = ids.length,
}) => (
  <>
    {ids.slice(0, SHOWN_REQUEST_IDS).map((id) => (
      <>
        <RequestLink id={id} />{" "}
      </>
    ))}
    {count > SHOWN_REQUEST_IDS && `and ${formatNumber(count - SHOWN_REQUEST_IDS)} more`}
  </>
);

export const Pruned: FC<{ count: number; ids: readonly string[] }> = ({ count, ids }) =>
  count === 0 ? null : (
    <Notice tone="warn">
      {counted(count, "request is", "requests are")} left out, since retention has removed the
      payload: <RequestLinks ids={ids} count={count} />
    </Notice>
  );

/** What a retry, or an item that is queued, waits for. It ends a sentence. */
export const Wait: FC<{ wait: Replay["waitsFor"][number] }> = ({ wait: { source, until } }) =>
  until === null ? (
    <>
      until <SubjectLink kind="source" name={source} /> is resumed.
    </>
  ) : (
    <>
      for a back-off in <SubjectLink kind="source" name={source} />, until <Moment at={until} />{" "}
      UTC.
    </>
  );

/** `count` is how many items were rejected in all. */
export const ReplayErrors: FC<{ errors: Replay["errors"]; count: number }> = ({
  errors,
  count,
}) => (
  <ol class="entries">
    {errors.map(({ requestId, index, ...error }) => (
      <li>
        <ItemLink requestId={requestId} index={index} />
        <Reason error={error} />
      </li>
    ))}
    {count > errors.length && (
      <li class="muted">And {formatNumber(count - errors.length)} more.</li>
    )}
  </ol>
);
