/**
 * What Sluice keeps in the bucket. Each key has its request's time, so a listing is oldest first:
 *
 *     sluice/payloads/1772359200000/5f0c…/0   A payload as UTF-8, in one or more objects
 *     sluice/payloads/1772359200000/5f0c…/0.7.9d2e…   One of them, written again by an erasure
 *     sluice/spool/1772359200000/5f0c…        A request that D1 has yet to take, as JSON
 *     sluice/probes/1772359200000/5f0c…       The doctor's test object, which it deletes at once
 *     sluice/revoked/7c1e…                    An empty object for each API key that is revoked
 *
 * The keys of any database but the first have its number, as in `sluice/2/spool/…`.
 */

export const PAYLOADS_PREFIX = "sluice/payloads/";
export const SPOOL_PREFIX = "sluice/spool/";
export const PROBES_PREFIX = "sluice/probes/";
export const REVOKED_PREFIX = "sluice/revoked/";

export function keyInDatabase(key: string, number: number): string {
  return number === 0 ? key : key.replace("/", `/${number}/`);
}

const TIME_DIGITS = 13;

/** The last group of a UUID. */
const TIME_HEX_DIGITS = 12;

/** A run of whole items. The text before the first or after the last may be a block with none. */
export type BlockSize = [bytes: number, items: number, lineEnds: number];

export interface PayloadObject {
  key: string;
  blocks: BlockSize[];
}

/** A UUID that ends in a time, so that it alone leads to its request's objects. */
export function idWithTime(uuid: string, now: number): string {
  return (
    uuid.slice(0, -TIME_HEX_DIGITS) + Math.floor(now).toString(16).padStart(TIME_HEX_DIGITS, "0")
  );
}

/** It sorts ahead of every key of that time. */
export function keyAt(prefix: string, time: number): string {
  return prefix + String(time).padStart(TIME_DIGITS, "0");
}

function keyOf(prefix: string, requestId: string): string {
  return `${keyAt(prefix, Number.parseInt(requestId.slice(-TIME_HEX_DIGITS), 16))}/${requestId}`;
}

/** What the keys of a request's payload start with. */
export function payloadPrefix(requestId: string): string {
  return `${keyOf(PAYLOADS_PREFIX, requestId)}/`;
}

export function payloadKey(requestId: string, number: number): string {
  return payloadPrefix(requestId) + number;
}

/** A new key for an object's next content, which is to commit over this revision of its request. */
export function rewrittenKey(key: string, revision: number, unique: string): string {
  return `${key.replace(/\.[^/]*$/, "")}.${revision}.${unique}`;
}

/**
 * Whether an object of a stored request will never be read: its payload does not refer to it, and no
 * rewrite that is under way can still commit it.
 */
export function isDisused(
  key: string,
  owner: { revision: number; keys: readonly string[] },
): boolean {
  const [, writtenAt = -1] = /\.(\d+)\.[^/]*$/.exec(key) ?? [];
  return !owner.keys.includes(key) && Number(writtenAt) < owner.revision;
}

export function spoolKey(requestId: string): string {
  return keyOf(SPOOL_PREFIX, requestId);
}

/** `at` is when the request's id was made. For a large file, that is the start of its upload. */
export function parseKey(key: string): { at: number; requestId: string } {
  const [, , at, requestId = ""] = key.split("/");
  return { at: Number(at) || 0, requestId };
}
