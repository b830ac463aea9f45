import { CommandError } from "../exit.ts";
import { plain } from "../terminal/output.ts";
import type { Client } from "./client.ts";
import type { AnswerOf } from "./routes.ts";

export type SourceDescription = AnswerOf<"GET /v1/admin/sources">["sources"][number];

/** The source of this name or, given none, the only one that has a URL. */
export async function findSource(client: Client, name?: string): Promise<SourceDescription> {
  const { sources } = await client.call("GET /v1/admin/sources", {});
  const withUrl = sources.filter(({ auth }) => auth !== "replies");
  const wanted = name ?? (withUrl.length === 1 ? withUrl[0]?.name : undefined);
  const source = sources.find((source) => source.name === wanted);
  if (source) return source;
  const names = sources.map((source) => source.name).join(", ");
  const fault = name === undefined ? "Name a source with --source" : `There is no source ${name}`;
  throw new CommandError(plain(`${fault}. ${client.url} has: ${names}.`));
}
