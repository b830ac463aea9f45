import { hash } from "node:crypto";
import { Option } from "commander";
import type { DeadLetterPage, GroupPage } from "../api.ts";
import type { Call, Client } from "../client/client.ts";
import { readPages } from "../client/pages.ts";
import { CommandError } from "../command-error.ts";
import { counted, plain } from "../terminal/output.ts";

/** The dead letters of one cause. Its id spares an operator from quoting the cause in a shell. */
export type Group = { group: string } & GroupPage["groups"][number];

export interface Period {
  from?: string;
  to?: string;
}

export function groupOption(description: string): Option {
  return new Option("-g, --group <id>", `${description}, from \`sluice dead\``);
}

export async function readGroups(
  client: Client,
  query: Call["query"],
  limit: number,
): Promise<{ groups: Group[]; nextCursor: string | null }> {
  const list = { path: "/v1/admin/dead-letters", query, list: "groups" } as const;
  const { groups, nextCursor } = await readPages<GroupPage, "groups">(client, list, limit);
  return { groups: groups.map((group) => ({ group: idOf(group), ...group })), nextCursor };
}

function idOf({ kind, name, cause }: GroupPage["groups"][number]): string {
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
export function membersOf({
  kind,
  name,
  cause,
  oldestAt,
  newestAt,
}: Group): Record<string, string> {
  return {
    kind,
    name,
    cause,
    from: oldestAt,
    to: new Date(Date.parse(newestAt) + 1).toISOString(),
  };
}

export function readMembers(client: Client, group: Group, limit: number): Promise<DeadLetterPage> {
  const path = "/v1/admin/dead-letters/entries";
  return readPages(client, { path, query: membersOf(group), list: "deadLetters" }, limit);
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
