import type { Child, FC, PropsWithChildren } from "hono/jsx";
import type { SourceDescription } from "../../admin/sources/describe-sources.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { DestinationStatus, SourceStatus, Status } from "../../monitor/status-schema.ts";
import { formatDuration } from "../format.ts";
import { link, subjectLink } from "../links.ts";
import { Button } from "./blocks.tsx";
import { Alerts, Concerns } from "./concerns.tsx";
import { Page } from "./page.tsx";
import { Ago, Badge, SubjectLink } from "./values.tsx";

export type Subject =
  ({ kind: "source" } & SourceStatus) | ({ kind: "destination" } & DestinationStatus);

export function sourcesOf({ sources }: Status): (Subject & { kind: "source" })[] {
  return sources.map((source) => ({ kind: "source", ...source }));
}

export function destinationsOf({ destinations }: Status): (Subject & { kind: "destination" })[] {
  return destinations.map((destination) => ({ kind: "destination", ...destination }));
}

export function lastActivityOf(subject: Subject): string | null {
  return subject.kind === "source" ? subject.lastRequestAt : subject.lastAttemptAt;
}

export const Lag: FC<{ subject: Subject }> = ({ subject: { lagSeconds } }) => (
  <span class={lagSeconds < 1 ? "muted" : undefined}>{formatDuration(lagSeconds * SECOND_MS)}</span>
);

interface SubjectPageProps {
  status: Status;
  subject: Subject;
  /** Ends the line under the title. */
  note?: Child;
  refreshSeconds?: number;
}

/** The top of a source's or a destination's page. */
export const SubjectPage: FC<PropsWithChildren<SubjectPageProps>> = (page) => {
  const { status, subject } = page;
  const isSource = subject.kind === "source";
  const isOwn = ({ subject: about }: Status["alerts" | "concerns"][number]): boolean =>
    about?.kind === subject.kind && about.name === subject.name;
  const isAway = ({ code }: Status["concerns"][number]): boolean => code === "database_unreachable";
  return (
    <Page
      title={subject.name}
      section="Map"
      lead={
        <>
          <Badge state={subject.state} />{" "}
          {isSource ? "Source · last request" : "Destination · last delivered"}{" "}
          <Ago at={isSource ? subject.lastRequestAt : subject.lastDeliveredAt} />
          {page.note}
        </>
      }
      actions={<SubjectActions subject={subject} />}
      refreshSeconds={page.refreshSeconds}
    >
      <Alerts alerts={status.alerts.filter(isOwn)} />
      <Concerns concerns={status.concerns.filter((one) => isOwn(one) || isAway(one))} />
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

export const SubjectLinks: FC<{ kind: Subject["kind"]; names: readonly string[] }> = (links) => (
  <>
    {links.names.flatMap((name, at) => [
      at > 0 && ", ",
      <SubjectLink kind={links.kind} name={name} />,
    ])}
  </>
);

export const Secrets: FC<{ secrets: SourceDescription["secrets"] }> = ({ secrets }) => (
  <ul class="stack tight">
    {secrets.map(({ name, isSet }) => (
      <li>
        <code>{name}</code> <Badge state={isSet ? "set" : "not_set"} />
      </li>
    ))}
  </ul>
);
