import type { Child, FC } from "hono/jsx";
import type { ReplyOrigin } from "../../admin/trace/reply-origins.ts";
import { requestLineOf } from "../../formats/delivery.ts";
import type { Rejection } from "../../formats/outcomes.ts";
import type { RequestSummary } from "../../inbox/receipt.ts";
import type { Delivery } from "../../outbox/show-deliveries.ts";
import { counted, formatNumber } from "../format.ts";
import { deliveryLink, searchLink } from "../links.ts";
import { Code } from "./blocks.tsx";
import {
  Ago,
  Badge,
  DeliveryLink,
  ItemLink,
  Moment,
  RequestLink,
  SubjectLink,
  type Tone,
  toneOf,
} from "./values.tsx";

export interface TimelineEntry {
  at: string;
  tone: Tone;
  what: Child;
  more?: Child;
}

/** Oldest first. Those of one instant keep the order in which they are given. */
export const Timeline: FC<{ of: readonly TimelineEntry[] }> = ({ of }) => (
  <ol class="timeline">
    {of
      .toSorted((a, b) => a.at.localeCompare(b.at))
      .map(({ at, tone, what, more }) => (
        <li class={tone}>
          <Moment at={at} />
          <div class="stack">
            <p>{what}</p>
            {more}
          </div>
        </li>
      ))}
  </ol>
);

export function attemptEntry(attempt: RequestSummary["attempts"][number]): TimelineEntry {
  return {
    at: attempt.at,
    tone: toneOf(attempt.outcome),
    what: (
      <>
        Attempt {attempt.number} <Badge state={attempt.outcome} />
      </>
    ),
    more: attempt.error && <Code text={attempt.error} />,
  };
}

export function deliveryEntries(delivery: Delivery): TimelineEntry[] {
  const { key, destination, status, nextAttemptAt, held, blockedBy, replacedBy, reply } = delivery;
  const owed: TimelineEntry = {
    at: delivery.createdAt,
    tone: "quiet",
    what: (
      <>
        A <a href={deliveryLink(key)}>delivery to {destination}</a> became owed. It is now{" "}
        <Badge state={status} />
        {delivery.marked && ", as marked by an operator"}
      </>
    ),
    more: (
      <>
        {(delivery.path || delivery.erasedAt) && (
          <p>
            <code>{requestLineOf(delivery)}</code>
          </p>
        )}
        {blockedBy && (
          <p>
            It is blocked by <Blocker blocker={blockedBy} />
          </p>
        )}
        {replacedBy && (
          <p>
            It was dropped for the newer <DeliveryLink id={replacedBy} />.
          </p>
        )}
        <Unkept of={delivery.attempts} noun="call" />
        {held && <small>{held.detail}</small>}
        {!held && nextAttemptAt && (
          <small>
            Next call <Ago at={nextAttemptAt} />.
          </small>
        )}
      </>
    ),
  };
  const calls = delivery.attempts.map(
    (call): TimelineEntry => ({
      at: call.at,
      tone: callTone(call),
      what: (
        <>
          Call {call.number} to {destination}: <Reply call={call} />
          {call.durationMs !== null && <small> in {formatNumber(call.durationMs)} ms</small>}
        </>
      ),
      more: (
        <>
          {call.error && <small>{call.error}</small>}
          {call.reply && <Code text={call.reply} />}
        </>
      ),
    }),
  );
  const stored = reply && {
    at: delivery.finishedAt ?? delivery.attempts.at(-1)?.at ?? delivery.createdAt,
    tone: toneOf(reply.status),
    what: (
      <>
        Its reply is request <StoredReply reply={reply} />
      </>
    ),
  };
  const mark = delivery.marked && {
    at: delivery.marked.at,
    tone: "quiet" as const,
    what: `The delivery to ${destination} was marked as delivered by ${markerOf(delivery.marked)}`,
  };
  return [owed, ...calls, stored, mark].filter((entry) => entry !== null);
}

export function markerOf({ by }: NonNullable<Delivery["marked"]>): string {
  return by ?? "an operator";
}

/** Only the latest attempts and calls are stored, and their numbers show how many came before. */
export const Unkept: FC<{ of: readonly { number: number }[]; noun: string }> = ({ of, noun }) => {
  const count = (of[0]?.number ?? 1) - 1;
  return count > 0 ? (
    <small>The record of its first {counted(count, noun)} is no longer kept.</small>
  ) : null;
};

export const Blocker: FC<{ blocker: NonNullable<Delivery["blockedBy"]> }> = ({ blocker }) => (
  <>
    <DeliveryLink id={blocker.key} />, which is <Badge state={blocker.status} />
  </>
);

export const StoredReply: FC<{ reply: NonNullable<Delivery["reply"]> }> = ({ reply }) => (
  <>
    <RequestLink id={reply.requestId} /> to <SubjectLink kind="source" name={reply.source} />{" "}
    <Badge state={reply.status} />
  </>
);

export const ReplyTo: FC<{ origin: ReplyOrigin }> = ({ origin }) => {
  const { key, requestId, index, eventId } = origin;
  return (
    <>
      It is the reply to delivery <DeliveryLink id={key} />.
      {requestId !== null && index !== null && (
        <>
          {" "}
          <ItemLink requestId={requestId} index={index} /> asked for that call
          {eventId !== null && (
            <>
              , as event <a href={searchLink(eventId)}>{eventId}</a>
            </>
          )}
          .
        </>
      )}
    </>
  );
};

type Call = Delivery["attempts"][number];

function callTone({ status, error }: Call): Tone {
  if (status === null) return error === null ? "busy" : "bad";
  return status >= 200 && status < 300 ? "good" : "bad";
}

export const Reply: FC<{ call: Call }> = ({ call }) => (
  <span class={`toned ${callTone(call)}`}>
    {call.status === null ? `no answer${call.error ? "" : " yet"}` : `HTTP ${call.status}`}
  </span>
);

/** `isPast` is for a rejection that no longer needs an operator. */
export const Reason: FC<{ error: Rejection; isPast?: boolean }> = ({
  error: { code, pointer, message },
  isPast,
}) => (
  <p class={isPast ? "muted" : undefined}>
    <code class={isPast ? undefined : "toned bad"}>{code}</code>
    {pointer && (
      <>
        {" at "}
        <code>{pointer}</code>
      </>
    )}
    : {message}
  </p>
);
