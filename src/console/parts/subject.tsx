import type { FC, PropsWithChildren } from "hono/jsx";
import type { SourceDescription } from "../../admin/sources/describe-sources.ts";
import type { Status } from "../../monitor/status.ts";
import { link, subjectLink } from "../links.ts";
import { Button } from "./blocks.tsx";
import { Page } from "./page.tsx";
import { Alerts, alertsOf, State, type Subject } from "./subject-status.tsx";
import { Ago, Badge } from "./values.tsx";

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
