import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import type { SourceDescription } from "../client/sources.ts";
import { printSection, printTable, report } from "../terminal/output.ts";

export const sourcesCommand = clientCommand("sources")
  .summary("list the sources, destinations and targets of the deployed code")
  .description("Lists what the deployed code declares. --json has each source's JSON Schema.")
  .action(async (options: ClientOptions) => {
    const client = new Client(options);
    const declared = await client.call("GET /v1/admin/sources", {});
    report(options, declared, () => show(client.url, declared));
  });

function show(
  url: string,
  { sources, destinations, targets }: AnswerOf<"GET /v1/admin/sources">,
): void {
  printTable(
    sources.map(({ name, path, auth, tenants, secrets, repliesOf }) => ({
      source: name,
      url: path ? url + path : `(replies of ${repliesOf.join(", ") || "no destination"})`,
      auth: tenants === "keys" ? "API keys" : `${auth}${tenants ? ", with tenants" : ""}`,
      secrets: namesOf(secrets),
    })),
  );
  printSection(
    sources.flatMap(({ name, requires }) =>
      requires.map(({ field, description }) => ({
        source: name,
        requires: field ?? "what its code selects",
        meaning: description,
      })),
    ),
  );
  printSection(
    destinations.map(({ name, secrets }) => ({ destination: name, secrets: namesOf(secrets) })),
  );
  printSection(targets.map(({ table, key, stamp }) => ({ table, key: key.join(", "), stamp })));
  printSection(
    sources.flatMap(({ name, subject }) =>
      subject ? { source: name, "its subject": subject } : [],
    ),
  );
  // A deployment of release 1 does not send `erasure`.
  const erased = new Map(targets.map(({ table, erasure = [] }) => [table, erasure]));
  printSection(
    [...erased].flatMap(([table, rules]) =>
      rules.map(({ subject, erase }) => ({
        table,
        "its subject": subject,
        "an erasure": erase === "row" ? "deletes the row" : `empties ${erase.join(", ")}`,
      })),
    ),
  );
}

function namesOf(secrets: SourceDescription["secrets"]): string {
  return secrets
    .filter(({ name, isSet }) => isSet || !name.endsWith("_PREVIOUS"))
    .map(({ name, isSet }) => (isSet ? name : `${name} (unset)`))
    .join(", ");
}
