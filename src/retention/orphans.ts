import type { Context } from "../engine/context.ts";
import { isDisused, keyAt, PAYLOADS_PREFIX, parseKey } from "../formats/objects.ts";
import { listSpool } from "../inbox/spool/spool.ts";
import { MAX_UPLOAD_MS } from "../payload/file.ts";
import { selectObjectOwners } from "../payload/store.ts";
import { MAX_KEYS_PER_CALL } from "../platform/bucket.ts";
import { OLDEST, saveCursor, selectCursors } from "./cursors.ts";

const SCAN = "objects";

/** By then its upload has ended, and any write of its request has landed. */
const ORPHAN_AFTER_MS = 2 * MAX_UPLOAD_MS;

/**
 * Deletes objects that no payload refers to: those of an upload that died, or of a delete that
 * failed. Each pass looks at one page of the bucket, and after the last it starts over.
 */
export async function pruneOrphans(context: Context): Promise<Record<string, number>> {
  const { db, bucket } = context;
  if (!bucket) return {};
  const start = (await db.all(selectCursors())).find(({ scan }) => scan === SCAN) ?? OLDEST;
  const after = keyAt(PAYLOADS_PREFIX, Math.max(start.at, 0));
  const page = await bucket.list(PAYLOADS_PREFIX, MAX_KEYS_PER_CALL, after);
  const old = page.objects
    .map(({ key }) => ({ key, ...parseKey(key) }))
    .filter(({ at }) => at <= context.now() - ORPHAN_AFTER_MS);
  const last = old.at(-1);
  // A spooled request has no row yet. The spool is read before D1, since a drain goes that way.
  const [spooled] = last ? (await listSpool(bucket, 1)).entries : [];
  const judged = old.filter(({ at }) => !spooled || at < spooled.at);

  const goesOn = last && page.hasMore && judged.length === page.objects.length;
  const next = goesOn ? { at: Math.max(last.at, start.at + 1), seq: 0 } : OLDEST;
  if (judged.length === 0 && next.at === start.at) return {};
  const [found] = await db.batch([
    selectObjectOwners(judged.map(({ requestId }) => requestId)),
    saveCursor(SCAN, next),
  ]);
  const owners = new Map(found.map((owner) => [owner.id, owner]));
  const orphans = judged.filter(({ key, requestId }) => {
    const owner = owners.get(requestId);
    return !owner || isDisused(key, owner);
  });
  await bucket.delete(orphans.map(({ key }) => key));
  return { orphans: orphans.length };
}
