import { sql } from "drizzle-orm";
import { z } from "zod";
import { messageOf, ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { abortIf } from "../../platform/database.ts";
import { markRevoked } from "../../tenants/keys.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { getKey, keySchema, NO_SUCH_KEY } from "./keys.ts";

export const revokedKeySchema = keySchema.extend({
  changed: z.boolean().describe("False if it was revoked already. Nothing is then audited."),
});

type Revoked = Result<z.infer<typeof revokedKeySchema>>;

const NOT_IN_BUCKET =
  "The key is revoked, but the bucket may not know, so the key could pass while D1 is away. Revoke it again.";

const ONLY_IN_BUCKET =
  "The key's database failed, so the key is refused only while that is away. Revoke it again once it is back.";

/** This isolate refuses the key at once, and every other within a minute. */
export async function revokeKey(
  context: Context,
  { keyId, ...change }: Change & { keyId: string },
): Promise<Revoked> {
  if (!z.guid().safeParse(keyId).success) return refuse("not_found", NO_SUCH_KEY);
  const { bucket } = context;
  const logFailure = (error: unknown): false => {
    context.log({ event: "revocation_incomplete", keyId, reason: messageOf(error) });
    return false;
  };
  context.revokedKeys.ids.add(keyId);
  // First, since the bucket goes on taking the key's requests while D1 is away.
  const inBucket = bucket && (await markRevoked(bucket, keyId).then(() => true, logFailure));
  try {
    const revoked = await record(context, keyId, change, inBucket === true);
    return revoked.ok && inBucket === false ? refuse("unavailable", NOT_IN_BUCKET) : revoked;
  } catch (error) {
    if (!inBucket) throw error;
    logFailure(error);
    return refuse("unavailable", ONLY_IN_BUCKET);
  }
}

async function record(
  context: Context,
  keyId: string,
  change: Change,
  inBucket: boolean,
): Promise<Revoked> {
  const before = await getKey(context, { keyId });
  if (!before.ok) return before;
  const { source, tenant } = before.value;
  const isLive = sql`id = ${keyId} AND revoked_at IS NULL`;
  const committed = await commitChange(
    context,
    { ...change, action: "revoke_key", subject: `key ${keyId}`, details: { source, tenant } },
    [
      abortIf(sql`NOT EXISTS (SELECT 1 FROM sluice_keys WHERE ${isLive})`),
      sql`
        UPDATE sluice_keys SET revoked_at = ${context.now()}, in_bucket = ${Number(inBucket)}
        WHERE ${isLive}`,
    ],
  );
  const after = await getKey(context, { keyId });
  return after.ok ? ok({ ...after.value, changed: committed.ok }) : after;
}
