import { hash } from "node:crypto";
import { isoTime } from "../../base/time.ts";
import type { Client } from "../client/client.ts";
import { readPages } from "../client/pages.ts";
import type { AnswerOf, InputOf } from "../client/routes.ts";
import { CommandError } from "../exit.ts";
import type { Period } from "../terminal/arguments.ts";
import { counted, plain } from "../terminal/output.ts";

/** The dead letters of one cause. It has a short id, since a cause is hard to quote in a shell. */
export type Group = { group: string } & ListedGroup;

type ListedGroup = AnswerOf<"GET /v1/admin/dead-letters">["groups"][number];
export type DeadLetterPage = AnswerOf<"GET /v1/admin/dead-letters/entries">;

export async function readGroups(
  client: Client,
  query: InputOf<"GET /v1/admin/dead-letters">,
  limit: number,
): Promise<{ groups: Group[]; nextCursor: string | null }> {
  const paging = { list: "groups", limit } as const;
  const page = await readPages(client, "GET /v1/admin/dead-letters", query, paging);
  return { ...page, groups: page.groups.map((group) => ({ group: idOf(group), ...group })) };
}

function idOf({ kind, name, cause }: ListedGroup): string {
  return hash("sha256", JSON.stringify([kind, name, cause])).slice(0, 10);
}

export async function findGroup(client: Client, id: string, { from, to }: Period): Promise<Group> {
  const { groups } = await readGroups(client, { from, to }, Infinity);
  const found = groups.find(({ group }) => group === id.toLowerCase());
  if (found) return found;
  throw new CommandError(
    plain(`Group ${id} has no dead letters. \`sluice dead\` lists the groups.`),
  );
}

/** Selects a group as it was counted, without the dead letters that were received since. */
export function membersOf(group: Group): Pick<Group, "kind" | "name" | "cause"> & Period {
  const { kind, name, cause, oldestAt, newestAt } = group;
  const to = isoTime(Date.parse(newestAt) + 1);
  return { kind, name, cause, from: oldestAt, to };
}

export function readMembers(client: Client, group: Group, limit: number): Promise<DeadLetterPage> {
  const paging = { list: "deadLetters", limit } as const;
  return readPages(client, "GET /v1/admin/dead-letters/entries", membersOf(group), paging);
}

/** "3 rejected items of readings (invalid at /value: …)". */
export function describeGroup({ kind, name, cause, count }: Group): string {
  const members = {
    item: `${counted(count, "rejected item")} of`,
    request: `${counted(count, "dead request")} of`,
    delivery: `${counted(count, "delivery", "deliveries")} to`,
  };
  return `${members[kind]} ${name} (${cause})`;
}
