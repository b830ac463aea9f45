import { sql } from "drizzle-orm";
import { messageOf } from "../../base/errors.ts";
import { FILE_LIMITS, limitsInWords } from "../../base/limits.ts";
import { timeInWords } from "../../base/time.ts";
import { DEFAULT_BUCKET_BINDING } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import { listSpool } from "../../inbox/spool/spool.ts";
import { type Bucket, BucketError } from "../../platform/bucket.ts";
import type { Statement } from "../../platform/database.ts";
import type { Finding } from "./doctor.ts";
import { BUCKET_STEPS, probeNameOf } from "./probe-bucket.ts";

/** No index tells which payloads are in the bucket, so only this many of the newest are searched. */
const SEARCHED_PAYLOADS = 1000;

/** Of those, this many are looked for in the bucket, evenly spread. */
const SAMPLED_PAYLOADS = 5;

const WHEN_IT_FAILS = "Check that the bucket exists and that R2 is up, then run the doctor again.";

function about(
  subject: string,
  status: Finding["status"],
  detail: string,
  remedy?: string,
): Finding {
  return { check: "bucket", subject, status, detail, remedy: remedy ?? null };
}

/** The binding, and the requests that are held in it. It needs no table, and writes nothing. */
export async function checkBucket(context: Context): Promise<Finding> {
  const { bucket, config } = context;
  const name = config.bindings.bucket ?? DEFAULT_BUCKET_BINDING;
  if (bucket) return checkSpool(bucket, name).catch((error) => failure(name, error));
  if (config.bindings.bucket === null || !context.isBound(name)) {
    const detail =
      "The Worker has none, which is fine. With one it would accept requests while D1 is away, " +
      `and NDJSON or CSV of up to ${limitsInWords(FILE_LIMITS)}.`;
    return about(name, "ok", detail);
  }
  return about(
    name,
    // A Worker may have had something else under the default name before it had Sluice.
    config.bindings.bucket ? "failed" : "warning",
    `${name} is not an R2 bucket, so Sluice works without one.`,
    "Name a binding of [[r2_buckets]] in `bindings.bucket`, or set that to null to have none.",
  );
}

async function checkSpool(bucket: Bucket, name: string): Promise<Finding> {
  const { entries, hasMore } = await listSpool(bucket);
  const [oldest] = entries;
  if (!oldest)
    return about(name, "ok", "It answers, and holds no request that D1 has yet to take.");
  const count = `${entries.length.toLocaleString("en-US")}${hasMore ? " or more" : ""}`;
  return about(
    name,
    "warning",
    `Requests that D1 has yet to take: ${count}. The oldest came at ${timeInWords(oldest.at)}.`,
    "They move to D1 by themselves. If they stay, look for drain and cron_failed in the log. " +
      "Until then, keep the bucket bound and do not roll back.",
  );
}

/** Whether the payloads that D1 places in a bucket are in this one. No finding if it places none. */
export async function checkStoredPayloads(context: Context): Promise<Finding[]> {
  const { db, bucket } = context;
  const subject = "stored payloads";
  const readKeys = async (): Promise<string[]> =>
    (await db.all(selectNewestKeys())).map(({ key }) => key);
  const keys = await readKeys();
  if (keys.length === 0) return [];
  const remedy =
    "Bind the bucket that the Worker had before, and give it no lifecycle rule that deletes. " +
    "Until then, those requests cannot be processed, replayed or downloaded.";
  if (!bucket) {
    const detail = `The Worker has no bucket, and recent payloads are in one, such as ${keys[0]}.`;
    return [about(subject, "failed", detail, remedy)];
  }
  try {
    const sample = spreadOver(keys);
    const starts = await Promise.all(sample.map((key) => bucket.get(key, 0, 1)));
    const absent = sample.filter((_, index) => !starts[index]);
    // Retention may have pruned one since its key was read.
    const lost = absent.length > 0 && (await readKeys()).find((key) => absent.includes(key));
    if (lost) return [about(subject, "failed", `The bucket lacks the payload ${lost}.`, remedy)];
    return [about(subject, "ok", `Of the recent ones, it has the ${sample.length} looked for.`)];
  } catch (error) {
    return [failure(subject, error)];
  }
}

/** With the first and the last, since a bucket that was swapped has only the newer ones. */
function spreadOver(keys: readonly string[]): string[] {
  const positions = Array.from({ length: SAMPLED_PAYLOADS }, (_, step) =>
    Math.round((step * (keys.length - 1)) / (SAMPLED_PAYLOADS - 1)),
  );
  return keys.filter((_, position) => positions.includes(position));
}

function selectNewestKeys(): Statement<{ key: string }> {
  return sql`
    SELECT key
    FROM (
      SELECT objects ->> '$[0].key' AS key
      FROM sluice_payloads
      ORDER BY request_seq DESC
      LIMIT ${SEARCHED_PAYLOADS}
    )
    WHERE key IS NOT NULL`;
}

/** `passed` names what `probeBucket` recorded. */
export function checkTestObject({ bucket }: Context, passed: readonly string[]): Finding[] {
  if (!bucket) return [];
  const subject = "test object";
  const failed = BUCKET_STEPS.find((step) => !passed.includes(probeNameOf(step)));
  if (!failed) return [about(subject, "ok", "It was put, read, listed and deleted.")];
  const remedy = `The log has the cause, under bucket_probe_failed. ${WHEN_IT_FAILS}`;
  return [about(subject, "failed", `Its ${failed} did not succeed.`, remedy)];
}

function failure(subject: string, error: unknown): Finding {
  if (!(error instanceof BucketError)) throw error;
  return about(subject, "failed", messageOf(error), WHEN_IT_FAILS);
}
