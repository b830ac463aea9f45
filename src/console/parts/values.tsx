import type { FC } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { REPLAY_OUTCOMES, type ReplayCounts } from "../../formats/replay.ts";
import type { ConsoleEnv } from "../context.ts";
import { formatDuration, formatNumber, words } from "../format.ts";
import { deliveryLink, itemLink, link, requestLink, subjectLink } from "../links.ts";

const STATES_BY_TONE = {
  good: ["ok", "succeeded", "applied", "delivered", "finished", "done", "active", "up"],
  busy: ["queued", "processing", "sending", "running"],
  warn: [
    "partial",
    "retrying",
    "waiting",
    "paused",
    "tenants_paused",
    "invalid",
    "backed_off",
    "not_configured",
    "not_set",
    "unknown",
    "warning",
    "spooled",
  ],
  bad: [
    "failed",
    "dead",
    "rejected",
    "crashed",
    "alert",
    "dead_letters",
    "failing",
    "refusing",
    "stalled",
    "held",
    "held_snapshots",
    "sweep_stopped",
    "work_stuck",
    "database_unreachable",
    "down",
    "misplaced",
    "bucket_unreachable",
    "erasure_failed",
  ],
};

export type Tone = keyof typeof STATES_BY_TONE | "quiet";

/** For any status or outcome, since each word has the same colour on every page. */
export function toneOf(state: string): Tone {
  const [tone] = Object.entries(STATES_BY_TONE).find(([, all]) => all.includes(state)) ?? ["quiet"];
  return tone as Tone;
}

export const Badge: FC<{ state: string }> = ({ state }) => (
  <span class={`badge ${toneOf(state)}`}>{words(state)}</span>
);

/** Zero is grey and any other count takes the tone, so that problems are easy to spot. */
export const Count: FC<{ value: number; tone?: Tone }> = ({ value, tone }) => (
  <span class={value === 0 ? "muted" : tone && `toned ${tone}`}>{formatNumber(value)}</span>
);

/** Always UTC, as in the API and the logs, so that two people on one link read the same time. */
export const Moment: FC<{ at: string }> = ({ at }) => (
  <time datetime={at} title={at}>
    {at.slice(0, 19).replace("T", " ")}
  </time>
);

export const Ago: FC<{ at: string | null }> = ({ at }) => {
  if (at === null) return <span class="muted">never</span>;
  const agoMs = useRequestContext<ConsoleEnv>().env.context.now() - Date.parse(at);
  return (
    <time datetime={at} title={at}>
      {agoMs < 0 ? `in ${formatDuration(-agoMs)}` : `${formatDuration(agoMs)} ago`}
    </time>
  );
};

export const RequestLink: FC<{ id: string }> = ({ id }) => (
  <a href={requestLink(id)} title={id}>
    <code>{id.slice(0, 8)}</code>
  </a>
);

export const DeliveryLink: FC<{ id: string }> = ({ id }) => (
  <a href={deliveryLink(id)} title={id}>
    <code>{id.slice(0, 12)}</code>
  </a>
);

export const SubjectLink: FC<{ kind: "source" | "destination"; name: string }> = (subject) => (
  <a href={subjectLink(subject.kind, subject.name)}>{subject.name}</a>
);

export const TenantLink: FC<{ tenant: string }> = ({ tenant }) => (
  <a href={link("/requests", { tenant })}>{tenant}</a>
);

/** A source, and the tenant if it has them. */
export const Sender: FC<{ of: { source: string; tenant?: string | null } }> = ({ of }) => (
  <>
    <SubjectLink kind="source" name={of.source} />
    {of.tenant && [" for ", <TenantLink tenant={of.tenant} />]}
  </>
);

export const Outcomes: FC<{ counts: ReplayCounts }> = ({ counts }) => (
  <ul class="legend">
    {REPLAY_OUTCOMES.filter((outcome) => counts[outcome]).map((outcome) => (
      <li class={outcome}>
        <strong>{formatNumber(counts[outcome] ?? 0)}</strong> {outcome}
      </li>
    ))}
  </ul>
);

export const ItemLink: FC<{ requestId: string; index: number }> = ({ requestId, index }) => (
  <>
    <a href={itemLink(requestId, index)}>Item {index}</a> of <RequestLink id={requestId} />
  </>
);
