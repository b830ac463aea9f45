import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { makeApiKey, secretIdOf } from "../../formats/api-key.ts";
import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { keys } from "../../platform/schema/tenants.ts";
import { confirmHome, homeOf } from "../../tenants/placement.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { nameSchema, tenantSchema } from "../page.ts";

export const KEY = columnsExcept(keys);
const NEW_KEY = columnsExcept(keys, ["seq", "inBucket"]);

export const NO_SUCH_KEY = "No API key has this id.";

type StoredKey = RowOf<typeof NEW_KEY>;

export const keySchema = z
  .object({
    keyId: z.uuid(),
    source: z.string(),
    tenant: z.string(),
    status: z
      .enum(["active", "revoked", "invalid"])
      .describe("`invalid`: its source no longer has the secret that signed it."),
    database: z.string().describe("The binding that holds the tenant's rows."),
    createdAt: z.iso.datetime(),
    revokedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: "ApiKey" });

export const issueKeySchema = changeSchema.extend({ source: nameSchema, tenant: tenantSchema });

export const issuedKeySchema = keySchema.extend({
  key: z.string().describe("The bearer token. It is not stored, and is never shown again."),
});

export const keyRefSchema = z.object({ keyId: z.string().trim().toLowerCase() });

export type ApiKey = z.infer<typeof keySchema>;

/** The sources that take API keys. */
export function keyedSources({ config }: Context): string[] {
  return [...config.sources].flatMap(([name, { auth }]) => (auth.issuesKeys ? name : []));
}

export function showKey(context: Context, key: StoredKey): ApiKey {
  const isSigned = secretsOf(context, key.source).some((one) => secretIdOf(one) === key.secretId);
  return {
    keyId: key.id,
    source: key.source,
    tenant: key.tenant,
    status: key.revokedAt === null ? (isSigned ? "active" : "invalid") : "revoked",
    database: context.db.name,
    createdAt: isoTime(key.createdAt),
    revokedAt: isoTime(key.revokedAt),
  };
}

function secretsOf(context: Context, source: string): string[] {
  const auth = context.config.sources.get(source)?.auth;
  return auth?.issuesKeys ? auth.secrets.flatMap((name) => context.secret(name) ?? []) : [];
}

/** The key is on record before anyone has it, so there is none that cannot be revoked. */
export async function issueKey(
  context: Context,
  { source, tenant, ...change }: z.output<typeof issueKeySchema>,
): Promise<Result<z.infer<typeof issuedKeySchema>>> {
  const auth = context.config.sources.get(source)?.auth;
  if (!auth?.issuesKeys) {
    const fault = `No source of this name takes API keys. Those that do: ${keyedSources(context).join(", ") || "none"}.`;
    return refuseField(auth ? "invalid_request" : "unknown_source", "source", fault);
  }
  // Never the previous secret, which is on its way out.
  const [secretName = ""] = auth.secrets;
  const secret = context.secret(secretName);
  if (!secret) return refuse("not_configured", `The secret ${secretName} is not set.`);
  const placed = await homeOf(context, { kind: "tenant", name: tenant });
  if (!placed.ok) return placed;
  const home = placed.value;
  const id = home.newId();
  const row = {
    id,
    source,
    tenant,
    secretId: secretIdOf(secret),
    createdAt: home.now(),
    revokedAt: null,
  };
  const committed = await commitChange(
    home,
    { ...change, action: "issue_key", subject: `key ${id}`, details: { source, tenant } },
    [...confirmHome(home, [tenant]), NEW_KEY.insert([row])],
  );
  if (!committed.ok) return committed;
  return ok({ ...showKey(home, row), key: makeApiKey({ keyId: id, source, tenant }, secret) });
}

export async function getKey(
  context: Context,
  { keyId }: { keyId: string },
): Promise<Result<ApiKey>> {
  const key = await context.db.first(selectKey(keyId));
  return key ? ok(showKey(context, key)) : refuse("not_found", NO_SUCH_KEY);
}

function selectKey(id: string): Statement<RowOf<typeof KEY>> {
  return KEY.select(sql`FROM sluice_keys WHERE id = ${id}`);
}
