import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import { CommandError, EXIT } from "../exit.ts";
import { moment, note, print, report } from "../terminal/output.ts";

export const keysCommand = clientCommand("keys")
  .summary("list the tenants' API keys")
  .description("Lists API keys, newest first. Sluice has only their ids, never the keys.")
  .sourceOption("only this source")
  .tenantOption()
  .limitOption()
  .examples("sluice keys --tenant acme")
  .action(async (options: ListOptions) => {
    const { source, tenant, limit } = options;
    const paging = { list: "keys", limit } as const;
    const client = new Client(options);
    const page = await readPages(client, "GET /v1/admin/keys", { source, tenant }, paging);
    const rows = page.keys.map((key) => ({
      issued: moment(key.createdAt),
      key: key.keyId,
      source: key.source,
      tenant: key.tenant,
      database: key.database,
      status: key.status,
    }));
    report(options, page, () => printList("API keys", page, rows));
  });

export const issueKeyCommand = changeCommand("issue-key")
  .summary("make an API key for a tenant")
  .description("Prints a new key, this once. Only the key goes to standard output.")
  .argument("<tenant>")
  .sourceOption("the source, if several take API keys")
  .examples('sluice issue-key acme --source meters -r "Contract 2291"')
  .action(async (tenant: string, options: ChangeOptions & { source?: string }) => {
    const change = changeOf(options);
    const client = new Client(options);
    const source = options.source ?? (await findKeyedSource(client));
    const issued = await client.call("POST /v1/admin/keys", { ...change, source, tenant });
    report(options, issued, () => print(issued.key));
    note(`Issued key ${issued.keyId} to ${issued.tenant}, for ${source}. It is never shown again.`);
  });

export const revokeKeyCommand = changeCommand("revoke-key")
  .summary("revoke an API key")
  .description("Revokes a key for good. Exits with 2 if it was revoked already.")
  .argument("<keyId>", "from `sluice keys`")
  .examples('sluice revoke-key KEY_ID -r "It was in a public repository"')
  .action(async (keyId: string, options: ChangeOptions) => {
    if (keyId.startsWith("sluice_")) {
      // In a URL, it would end up in logs.
      throw new CommandError("Give the key's id, which stands between its second and third dot.");
    }
    const input = { ...changeOf(options), keyId };
    const key = await new Client(options).call("POST /v1/admin/keys/{keyId}/revoke", input);
    report(options, key, () =>
      print(
        key.changed
          ? `Revoked a key of ${key.tenant}. Within a minute it is refused everywhere.`
          : "It was revoked already, so nothing was changed.",
      ),
    );
    if (!key.changed) process.exitCode = EXIT.trouble;
  });

async function findKeyedSource(client: Client): Promise<string> {
  const { sources } = await client.call("GET /v1/admin/sources", {});
  const names = sources.filter(({ tenants }) => tenants === "keys").map(({ name }) => name);
  if (names[0] && names.length === 1) return names[0];
  throw new CommandError(
    names.length === 0
      ? "No source takes API keys. Give one `auth: apiKeys(…)`, and deploy."
      : `Name a source with --source: ${names.join(", ")}.`,
  );
}
