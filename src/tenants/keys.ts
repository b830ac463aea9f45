import { sql } from "drizzle-orm";
import { messageOf, ok, type Result, refuse } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { REVOKED_PREFIX } from "../formats/objects.ts";
import type { Bucket } from "../platform/bucket.ts";
import type { Statement } from "../platform/database.ts";
import { DATABASE_PATIENCE_MS } from "../platform/outage.ts";

// A key proves itself by its signature. All that is looked up is whether it has been revoked.

/** A revocation holds after this long at the latest. */
export const MAX_LIST_AGE_MS = 50 * SECOND_MS;

/** From this age on the list is read again in the background, so a busy Worker never waits for it. */
const REFRESH_AGE_MS = 25 * SECOND_MS;

/** How long a request waits for the list where no bucket can stand in. */
const PATIENCE_MS = 10 * SECOND_MS;

/** Revocations that one pass copies to the bucket, each with two calls. */
const MAX_COPIES = 10;

const REVOKED = refuse("unauthorized", "The API key has been revoked. Ask for a new one.");

const UNKNOWN = refuse("unavailable", "The API key could not be checked. Send the request again.");

/** `context` is that of the tenant's database. If it cannot tell, it refuses. */
export async function checkNotRevoked(context: Context, keyId: string): Promise<Result<void>> {
  try {
    return (await isRevoked(context, keyId)) ? REVOKED : ok(undefined);
  } catch (error) {
    context.logItem({ event: "key_check_failed", reason: messageOf(error) }, "failure");
    return UNKNOWN;
  }
}

async function isRevoked(context: Context, keyId: string): Promise<boolean> {
  const { revokedKeys, bucket, outage } = context;
  if (revokedKeys.ids.has(keyId)) return true;
  const ageMs = context.now() - revokedKeys.readAt;
  const isAway = outage.isKnown(context.now());
  if (ageMs < MAX_LIST_AGE_MS) {
    if (ageMs >= REFRESH_AGE_MS && !isAway) context.defer(refresh(context).catch(() => {}));
    return false;
  }
  try {
    if (!bucket || !isAway) {
      await refresh(context);
      return revokedKeys.ids.has(keyId);
    }
  } catch (error) {
    if (!bucket) throw error;
    // The request has waited for D1 once, and so goes straight to the spool.
    outage.noteFailure(context.now());
  }
  return (await bucket.list(REVOKED_PREFIX + keyId, 1)).objects.length > 0;
}

function refresh(context: Context): Promise<void> {
  const { revokedKeys, bucket, db } = context;
  return revokedKeys.read.join(context, bucket ? DATABASE_PATIENCE_MS : PATIENCE_MS, async () => {
    const readAt = context.now();
    // A revocation is never undone, so the list only grows.
    for (const { id } of await db.all(selectRevoked([0, 1], -1))) revokedKeys.ids.add(id);
    revokedKeys.readAt = Math.max(revokedKeys.readAt, readAt);
  });
}

/** Tells the bucket of a revocation, so that it holds while D1 is away. */
export async function markRevoked(bucket: Bucket, keyId: string): Promise<void> {
  await bucket.put(REVOKED_PREFIX + keyId, new Uint8Array());
}

/** For those whose copy failed, or that are older than the bucket. */
export async function copyRevocations(context: Context): Promise<Record<string, number>> {
  const { db, bucket, config } = context;
  if (!bucket || !config.sources.values().some(({ auth }) => auth.issuesKeys)) return {};
  const lacking = await db.all(selectRevoked([0], MAX_COPIES));
  for (const { id } of lacking) {
    await markRevoked(bucket, id);
    await db.all(sql`UPDATE sluice_keys SET in_bucket = 1 WHERE id = ${id}`);
  }
  return { copied: lacking.length };
}

function selectRevoked(inBucket: readonly number[], limit: number): Statement<{ id: string }> {
  return sql`
    SELECT id
    FROM sluice_keys INDEXED BY sluice_keys_revoked
    WHERE revoked_at IS NOT NULL AND in_bucket IN ${inBucket}
    LIMIT ${limit}`;
}
