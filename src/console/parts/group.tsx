import type { FC } from "hono/jsx";
import type { z } from "zod";
import type { discardGroupSchema } from "../../admin/dead-letters/discard.ts";
import { isoTime } from "../../base/time.ts";
import { counted } from "../format.ts";
import { Facts } from "./blocks.tsx";
import { Moment, SubjectLink } from "./values.tsx";

/** The dead letters of one cause, within a period if it has one. */
export type Group = Omit<z.output<typeof discardGroupSchema>, "reason" | "actor">;

export function groupQuery({ kind, name, cause, from, to }: Group): Record<string, string | null> {
  return { kind, name, cause, from: isoTime(from ?? null), to: isoTime(to ?? null) };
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
      "From (UTC)": group.from !== undefined && <Moment at={isoTime(group.from)} />,
      "Before (UTC)": group.to !== undefined && <Moment at={isoTime(group.to)} />,
    }}
  />
);
