import type { FC } from "hono/jsx";
import type { SourceDescription } from "../../admin/sources/describe-sources.ts";
import { link, subjectLink } from "../links.ts";
import { Button } from "./blocks.tsx";
import type { Subject } from "./subject-status.tsx";
import { Badge } from "./values.tsx";

/** The buttons at the top of a source's or a destination's page. */
export const SubjectActions: FC<{ subject: Subject }> = ({ subject }) => {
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
