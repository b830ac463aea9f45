import { DAY_MS, HOUR_MS } from "../base/time.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { isDisused, keyAt, PAYLOADS_PREFIX, parseKey } from "../formats/objects.ts";
import { listSpool } from "../inbox/spool/spool.ts";
import { MAX_UPLOAD_MS } from "../payload/file.ts";
import { selectObjectOwners } from "../payload/store.ts";
import { type Bucket, MAX_KEYS_PER_CALL } from "../platform/bucket.ts";
import { guardIdentity } from "../platform/identity.ts";
import { saveCursor, selectCursors } from "./cursors.ts";

/** Its cursor has the time up to which objects were looked at and, as `seq`, when it began. */
const SCAN = "objects";

/** By then its upload has ended, and any write of its request has landed. */
const ORPHAN_AFTER_MS = 2 * MAX_UPLOAD_MS;

/** A listing costs as much as a put, so the scan rests until it is this far behind. */
const REST_MS = HOUR_MS;

/** It then starts over, since an object that it has passed may have become an orphan. */
const RESTART_AFTER_MS = DAY_MS;

/**
 * Deletes objects that no payload refers to: those of an upload that died, or of a delete that
 * failed. Each pass looks at one page of the bucket.
 */
export async function pruneOrphans(context: Context): Promise<Record<string, number>> {
  const { db, bucket } = context;
  if (!bucket) return {};
  const now = context.now();
  const cutoff = now - ORPHAN_AFTER_MS;
  const cursor = (await db.all(selectCursors())).find(({ scan }) => scan === SCAN);
  const isBehind = cursor && cutoff - cursor.at >= REST_MS;
  if (cursor && !isBehind && now - cursor.seq < RESTART_AFTER_MS) return {};
  const { at: from, seq: beganAt } = isBehind ? cursor : { at: 0, seq: now };

  const page = await bucket.list(PAYLOADS_PREFIX, MAX_KEYS_PER_CALL, keyAt(PAYLOADS_PREFIX, from));
  const old = page.objects
    .map(({ key }) => ({ key, ...parseKey(key) }))
    .filter(({ at }) => at <= cutoff);
  const orphans = old.length > 0 ? await orphansAmong(context, bucket, old) : [];
  await bucket.delete(orphans.map(({ key }) => key));

  const goesOn = page.hasMore && old.length === page.objects.length;
  const reached = goesOn ? Math.max(old.at(-1)?.at ?? 0, from + 1) : Math.max(cutoff, 0);
  await db.all(saveCursor(SCAN, { at: reached, seq: beganAt }));
  return { orphans: orphans.length };
}

interface ListedObject {
  key: string;
  requestId: string;
  at: number;
}

/** A spooled request has no row yet. The spool is read before D1, since a drain goes that way. */
async function orphansAmong(
  { db, config }: Context,
  bucket: Bucket,
  objects: readonly ListedObject[],
): Promise<ListedObject[]> {
  const { entries, hasMore } = await listSpool(bucket);
  const spooled = new Set(entries.map(({ requestId }) => requestId));
  const unlistedFrom = hasMore ? (entries.at(-1)?.at ?? 0) : Number.POSITIVE_INFINITY;
  const judged = objects.filter(
    ({ requestId, at }) => !spooled.has(requestId) && at < unlistedFrom,
  );
  // To an empty database, every object of the one that belongs in its place would be an orphan.
  const [found] = await db.batchReturning(
    hasSeveralDatabases(config) ? [guardIdentity(db, true).statement] : [],
    [selectObjectOwners(judged.map(({ requestId }) => requestId))],
  );
  const owners = new Map(found.map((owner) => [owner.id, owner]));
  return judged.filter(({ key, requestId }) => {
    const owner = owners.get(requestId);
    return !owner || (isDisused(key, owner) && !owner.isDamaged);
  });
}
