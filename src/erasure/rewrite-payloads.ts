import { messageOf } from "../base/errors.ts";
import type { Context } from "../engine/context.ts";
import { isDisused, payloadPrefix } from "../formats/objects.ts";
import type { StoredRequest } from "../inbox/requests.ts";
import { type BlankedPayload, blankPayload } from "../payload/blank.ts";
import { selectObjectOwners, selectPayloads, storedContent } from "../payload/store.ts";
import { BucketError, MAX_KEYS_PER_CALL } from "../platform/bucket.ts";
import { SMALL_BYTES } from "../platform/bytes-in-flight.ts";
import type { DecidedItem } from "./read-copies.ts";

export type Rewritten = BlankedPayload & { request: StoredRequest; wasInBucket: boolean };

/** The requests whose payloads are not as they were stored, each with what to tell the operator. */
export type Damaged = Map<StoredRequest, string>;

/** The payloads of these items with them blanked, ready to commit. An outage is thrown. */
export async function rewritePayloads(
  context: Context,
  items: readonly DecidedItem[],
): Promise<{ payloads: Rewritten[]; damaged: Damaged }> {
  const payloads: Rewritten[] = [];
  const damaged: Damaged = new Map();
  if (items.length === 0) return { payloads, damaged };
  const byRequest = Map.groupBy(items, ({ request }) => request);
  const parts = await context.db.all(selectPayloads([...byRequest.keys()].map(({ seq }) => seq)));
  for (const [request, own] of byRequest) {
    const content = storedContent(request.seq, parts);
    const indexes = own.map(({ mark }) => mark.itemIndex).sort((a, b) => a - b);
    try {
      const blanked = await blankPayload(context, request, content, indexes);
      const wasInBucket = content?.objects !== undefined;
      if (blanked.erased.length > 0) payloads.push({ ...blanked, request, wasInBucket });
    } catch (error) {
      if (error instanceof BucketError) throw error;
      const reason = `The payload of request ${request.id} could not be blanked.`;
      damaged.set(request, `${reason} ${messageOf(error)}`);
    }
  }
  return { payloads, damaged };
}

/**
 * Deletes the objects that a rewrite has replaced, and those of a rewrite that lost its race. An item
 * stays marked until this has succeeded, so it goes by a listing, which shows what an earlier try left.
 */
export async function deleteOldObjects(
  { db, bucket }: Context,
  requests: readonly StoredRequest[],
): Promise<void> {
  const ids = requests.filter(({ sizeBytes }) => sizeBytes > SMALL_BYTES).map(({ id }) => id);
  if (!bucket || ids.length === 0) return;
  const listings = await Promise.all(
    ids.map((id) => bucket.list(payloadPrefix(id), MAX_KEYS_PER_CALL)),
  );
  const owners = await db.all(selectObjectOwners(ids));
  const old = listings.flatMap(({ objects }, at) => {
    const owner = owners.find(({ id }) => id === ids[at]);
    return objects.map(({ key }) => key).filter((key) => !owner || isDisused(key, owner));
  });
  await bucket.delete(old);
}
