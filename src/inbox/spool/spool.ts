import { z } from "zod";
import { parseKey, SPOOL_PREFIX, spoolKey } from "../../formats/objects.ts";
import type { NewRequest } from "../../payload/new-requests.ts";
import { type Bucket, MAX_KEYS_PER_CALL } from "../../platform/bucket.ts";
import type { Platform } from "../../platform/invocation.ts";
import { retry } from "../../platform/retry.ts";

// The spool holds the requests that were accepted while D1 was away, each as one object.

/** A put that fails at once gets one more try. Its sender has waited for D1 already. */
const PUT_PAUSES_MS = [200];
const LAST_PUT_MS = 700;

/** It is stored, so it may only gain members. The others are those of `NewRequest`. */
const spooledSchema = z.looseObject({
  v: z.literal(1),
  id: z.string(),
  source: z.string(),
  receivedAt: z.int(),
  itemCount: z.int(),
  sizeBytes: z.int(),
  layout: z.looseObject({ kind: z.string() }),
  headers: z.looseObject({}),
  idempotencyKey: z.string().nullable(),
  bodyHash: z.string().nullable(),
  text: z.string(),
  objects: z.array(z.looseObject({ key: z.string() })).optional(),
});

/** How much of a damaged object is kept. As JSON it fits one part, so it adds none to a payload in D1. */
const DAMAGED_TEXT_CHARS = 100_000;

const DAMAGED =
  "The request was held in the bucket while D1 was away, and what the bucket gave back is damaged. " +
  "Have its sender send it again, and discard this one.";

/** What a receipt needs. It is the object's metadata, so that no payload is read for it. */
export type SpooledRequest = Pick<
  NewRequest,
  "id" | "source" | "tenant" | "receivedAt" | "itemCount" | "sizeBytes"
>;

export interface SpoolEntry {
  key: string;
  requestId: string;
  /** When its upload began. */
  at: number;
  /** Of the object, which leaves out a payload that has objects of its own. */
  sizeBytes: number;
}

export function spool(platform: Platform, bucket: Bucket, entry: NewRequest): Promise<void> {
  const { id, source, tenant, receivedAt, itemCount, sizeBytes } = entry;
  const metadata = {
    request: JSON.stringify({ id, source, tenant, receivedAt, itemCount, sizeBytes }),
  };
  const body = new TextEncoder().encode(JSON.stringify({ v: 1, ...entry }));
  const tries = { pausesMs: PUT_PAUSES_MS, deadlineAt: platform.now() + LAST_PUT_MS };
  return retry(platform, tries, () => bucket.put(spoolKey(id), body, metadata));
}

export async function findSpooled(bucket: Bucket, id: string): Promise<SpooledRequest | undefined> {
  if (!z.guid().safeParse(id).success) return undefined;
  const request = (await bucket.metadataOf(spoolKey(id)))?.request;
  return request ? JSON.parse(request) : undefined;
}

/** The oldest first. */
export async function listSpool(
  bucket: Bucket,
  limit = MAX_KEYS_PER_CALL,
): Promise<{ entries: SpoolEntry[]; hasMore: boolean }> {
  const { objects, hasMore } = await bucket.list(SPOOL_PREFIX, limit);
  const entries = objects.map(({ key, size }) => ({ key, ...parseKey(key), sizeBytes: size }));
  return { entries, hasMore };
}

/** Undefined if another drain has taken it, or its key is not that of a request. */
export async function readSpooled(
  bucket: Bucket,
  entry: SpoolEntry,
): Promise<NewRequest | undefined> {
  const { key, requestId, sizeBytes } = entry;
  if (key !== spoolKey(requestId)) return undefined;
  const bytes = sizeBytes > 0 ? await bucket.get(key, 0, sizeBytes) : new Uint8Array();
  if (!bytes) return undefined;
  const text = new TextDecoder().decode(bytes);
  return parseSpooled(text, requestId) ?? standInFor(bucket, entry, text);
}

function parseSpooled(text: string, requestId: string): NewRequest | undefined {
  try {
    const request = JSON.parse(text);
    return spooledSchema.parse(request).id === requestId ? request : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A request of one item, which will be rejected. Its sender has had a 202, so a damaged object must
 * end as a dead letter. Left in the spool, it would hold up all that waits for older requests.
 */
async function standInFor(
  bucket: Bucket,
  { requestId, at }: SpoolEntry,
  damaged: string,
): Promise<NewRequest> {
  const known = await findSpooled(bucket, requestId);
  const text = JSON.stringify({ body: damaged.slice(0, DAMAGED_TEXT_CHARS) });
  return {
    id: requestId,
    source: known?.source ?? "unknown",
    receivedAt: known?.receivedAt ?? at,
    itemCount: 1,
    sizeBytes: text.length,
    layout: { kind: "one", fault: DAMAGED },
    headers: {},
    tenant: known?.tenant ?? null,
    idempotencyKey: null,
    bodyHash: null,
    text,
  };
}
