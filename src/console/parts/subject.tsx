import type { FC, PropsWithChildren } from "hono/jsx";
import type { SourceDescription } from "../../admin/sources/describe-sources.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { DestinationStatus, SourceStatus, Status } from "../../monitor/status.ts";
import { capitalised, counted, formatDuration, words } from "../format.ts";
import { link, subjectLink } from "../links.ts";
import { Button } from "./blocks.tsx";
import { Page } from "./page.tsx";
import { Ago, Badge } from "./values.tsx";

type Alert = Status["alerts"][number];

export type Subject =
  ({ kind: "source" } & SourceStatus) | ({ kind: "destination" } & DestinationStatus);

export function sourcesOf({ sources }: Status): (Subject & { kind: "source" })[] {
  return sources.map((source) => ({ kind: "source", ...source }));
}

export function destinationsOf({ destinations }: Status): (Subject & { kind: "destination" })[] {
  return destinations.map((destination) => ({ kind: "destination", ...destination }));
}

function alertsOf({ alerts }: Status, { kind, name }: Subject): Alert[] {
  return alerts.filter(({ subject }) => subject?.kind === kind && subject.name === name);
}

export function lastActivityOf(subject: Subject): string | null {
  return subject.kind === "source" ? subject.lastRequestAt : subject.lastAttemptAt;
}

/** The one word that matters most about a source or destination. */
export function stateOf(status: Status, subject: Subject): string {
  if (subject.paused) return "paused";
  if (!subject.configured) return "removed";
  if (subject.kind === "destination" && subject.held) return subject.held.code;
  if (alertsOf(status, subject).length > 0) return "alert";
  if (subject.deadLetters > 0) return "dead_letters";
  return lastActivityOf(subject) === null ? "unused" : "ok";
}

export const State: FC<{ status: Status; subject: Subject }> = ({ status, subject }) => (
  <Badge state={stateOf(status, subject)} />
);

export const Lag: FC<{ subject: Subject }> = ({ subject: { lagSeconds } }) => (
  <span class={lagSeconds < 1 ? "muted" : undefined}>{formatDuration(lagSeconds * SECOND_MS)}</span>
);

export const Alerts: FC<{ alerts: readonly Alert[] }> = ({ alerts }) =>
  alerts.length === 0 ? null : (
    <section class="notice bad">
      <h2>{counted(alerts.length, "alert is", "alerts are")} firing</h2>
      <ul class="stack tight">
        {alerts.map((alert) => (
          <li>
            <span>
              <a href={remedyLink(alert)}>{capitalised(words(alert.rule))}</a>. {alert.summary}
            </span>
            <small>
              fired <Ago at={alert.firedAt} />
            </small>
          </li>
        ))}
      </ul>
    </section>
  );

function remedyLink({ rule, subject }: Alert): string {
  if (rule === "replay_failed") return link("/replays");
  if (subject === null) return link("");
  if (rule === "dead_letters") return link("/dead-letters", { [subject.kind]: subject.name });
  if (rule === "held_snapshots") return link("/snapshots", { source: subject.name });
  return subjectLink(subject.kind, subject.name);
}

interface SubjectPageProps {
  status: Status;
  subject: Subject;
  refreshSeconds?: number;
}

/** The top of a source's or a destination's page. */
export const SubjectPage: FC<PropsWithChildren<SubjectPageProps>> = (page) => {
  const { status, subject } = page;
  const isSource = subject.kind === "source";
  return (
    <Page
      title={subject.name}
      section="Map"
      lead={
        <>
          <State status={status} subject={subject} />{" "}
          {isSource ? "Source · last request" : "Destination · last delivered"}{" "}
          <Ago at={isSource ? subject.lastRequestAt : subject.lastDeliveredAt} />
        </>
      }
      actions={<SubjectActions subject={subject} />}
      refreshSeconds={page.refreshSeconds}
    >
      <Alerts alerts={alertsOf(status, subject)} />
      {page.children}
    </Page>
  );
};

const SubjectActions: FC<{ subject: Subject }> = ({ subject }) => {
  const filter = { [subject.kind]: subject.name };
  const own = subjectLink(subject.kind, subject.name);
  return (
    <>
      {subject.kind === "source" ? (
        <Button href={link("/requests", filter)}>Requests</Button>
      ) : (
        <Button href={link("/deliveries", filter)}>Deliveries</Button>
      )}
      <Button href={link("/dead-letters", filter)}>Dead letters</Button>
      {!subject.paused && subject.backlog > 0 && <Button href={`${own}/try-now`}>Try now</Button>}
      {subject.paused ? (
        <Button href={`${own}/resume`} primary>
          Resume
        </Button>
      ) : (
        <Button href={`${own}/pause`}>Pause</Button>
      )}
    </>
  );
};

export const Secrets: FC<{ secrets: SourceDescription["secrets"] }> = ({ secrets }) => (
  <ul class="stack tight">
    {secrets.map(({ name, isSet }) => (
      <li>
        <code>{name}</code> <Badge state={isSet ? "set" : "not_set"} />
      </li>
    ))}
  </ul>
);
