import { whyLeft } from "../../base/group-outcome.ts";
import { isoTime } from "../../base/time.ts";
import { groupIdOf } from "../../formats/group-id.ts";
import type { Client } from "../client/client.ts";
import { readPages } from "../client/pages.ts";
import type { AnswerOf, InputOf } from "../client/routes.ts";
import { CommandError, EXIT } from "../exit.ts";
import type { Period } from "../terminal/arguments.ts";
import { confirm } from "../terminal/confirm.ts";
import { counted, note, plain } from "../terminal/output.ts";
import { senderOf } from "../terminal/phrases.ts";

/** The dead letters of one cause. It has a short id, since a cause is hard to quote in a shell. */
export type Group = { group: string; tenant?: string } & ListedGroup;

/** What narrows a group. */
type Bounds = Period & { tenant?: string };

type ListedGroup = AnswerOf<"GET /v1/admin/dead-letters">["groups"][number];
export type DeadLetterPage = AnswerOf<"GET /v1/admin/dead-letters/entries">;

export async function readGroups(
  client: Client,
  query: InputOf<"GET /v1/admin/dead-letters">,
  limit: number,
): Promise<{ groups: Group[]; nextCursor: string | null }> {
  const paging = { list: "groups", limit } as const;
  const page = await readPages(client, "GET /v1/admin/dead-letters", query, paging);
  return { ...page, groups: page.groups.map((group) => ({ group: groupIdOf(group), ...group })) };
}

export async function findGroup(
  client: Client,
  id: string,
  { tenant, from, to }: Bounds,
): Promise<Group> {
  const { groups } = await readGroups(client, { tenant, from, to }, Infinity);
  const found = groups.find(({ group }) => group === id.toLowerCase());
  if (found) return { ...found, tenant };
  throw new CommandError(
    plain(`Group ${id} has no dead letters. \`sluice dead\` lists the groups.`),
  );
}

/** Selects a group as it was counted, without the dead letters that were received since. */
export function membersOf(group: Group): Pick<Group, "kind" | "name" | "cause"> & Bounds {
  const { kind, name, cause, tenant, oldestAt, newestAt } = group;
  const to = isoTime(Date.parse(newestAt) + 1);
  return { kind, name, cause, tenant, from: oldestAt, to };
}

type Confirmed = ReturnType<typeof membersOf> & { failedBy: string; atMost: number };

interface Pass {
  changed: number;
  queued?: number;
  hasMore: boolean;
  unreachable?: string[];
}

/** Asks, and changes the dead letters that the question counted and no others, in as many calls as it takes. */
export async function changeGroup(
  verb: string,
  group: Group,
  options: { yes?: boolean },
  call: (members: Confirmed) => Promise<Pass>,
): Promise<Pass & { remarks: string[] }> {
  const count = group.count - group.queued;
  let pass: Pass = { changed: 0, queued: group.queued, hasMore: count > 0 };
  if (count > 0) await confirm(`${verb} ${describeGroup({ ...group, count })}?`, options);
  let changed = 0;
  while (pass.hasMore) {
    if (changed > 0) note(`${counted(changed, "dead letter")} done so far.`);
    pass = await call({
      ...membersOf(group),
      failedBy: group.lastFailedAt,
      atMost: count - changed,
    });
    changed += pass.changed;
  }
  if (changed === 0) process.exitCode = EXIT.trouble;
  const outcome = { ...pass, changed };
  return { ...outcome, remarks: whyLeft(group.count, outcome) };
}

export function readMembers(client: Client, group: Group, limit: number): Promise<DeadLetterPage> {
  const paging = { list: "deadLetters", limit } as const;
  return readPages(client, "GET /v1/admin/dead-letters/entries", membersOf(group), paging);
}

/** "3 rejected items of readings (invalid at /value: …)". */
export function describeGroup({ kind, name, cause, count, tenant }: Group): string {
  const members = {
    item: `${counted(count, "rejected item")} of`,
    request: `${counted(count, "dead request")} of`,
    delivery: `${counted(count, "delivery", "deliveries")} to`,
  };
  return `${members[kind]} ${senderOf({ source: name, tenant })} (${cause})`;
}
