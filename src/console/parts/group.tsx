import type { FC } from "hono/jsx";
import type { DeadLetterPage } from "../../admin/dead-letters/list-dead-letters.ts";
import type { Members } from "../../admin/dead-letters/sql.ts";
import { isoTime } from "../../base/time.ts";
import { groupIdOf } from "../../formats/group-id.ts";
import { counted } from "../format.ts";
import { Facts } from "./blocks.tsx";
import { DeliveryLink, ItemLink, Moment, RequestLink, SubjectLink } from "./values.tsx";

/** The dead letters of one cause, within a period and of one tenant if it names them. */
export type Group = Omit<Members, "failedBy">;

export function groupQuery({
  kind,
  name,
  cause,
  tenant,
  from,
  to,
}: Group): Record<string, string | null> {
  return {
    kind,
    name,
    cause,
    tenant: tenant ?? null,
    from: isoTime(from ?? null),
    to: isoTime(to ?? null),
  };
}

export function lettersIn(kind: Group["kind"], count: number): string {
  return kind === "delivery" ? counted(count, kind, "deliveries") : counted(count, kind);
}

export const GroupOwner: FC<{ group: Group }> = ({ group: { kind, name } }) => (
  <SubjectLink kind={kind === "delivery" ? "destination" : "source"} name={name} />
);

export const GroupFacts: FC<{ group: Group }> = ({ group }) => (
  <Facts
    of={{
      Cause: <code>{group.cause}</code>,
      [group.kind === "delivery" ? "Destination" : "Source"]: <GroupOwner group={group} />,
      Tenant: group.tenant,
      Group: <code>{groupIdOf(group)}</code>,
      "From (UTC)": group.from !== undefined && <Moment at={isoTime(group.from)} />,
      "Before (UTC)": group.to !== undefined && <Moment at={isoTime(group.to)} />,
    }}
  />
);

type Letter = Pick<DeadLetterPage["deadLetters"][number], "key" | "requestId" | "index">;

export const LetterLink: FC<{ letter: Letter }> = ({ letter: { key, requestId, index } }) => {
  if (key !== null) return <DeliveryLink id={key} />;
  if (requestId === null) return null;
  if (index === null) return <RequestLink id={requestId} />;
  return <ItemLink requestId={requestId} index={index} />;
};
