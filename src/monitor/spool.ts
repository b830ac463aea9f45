import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { isoTime } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { spoolKey } from "../formats/objects.ts";
import { listSpool } from "../inbox/spool/spool.ts";
import { everyDatabase, MAX_AT_ONCE } from "../tenants/databases.ts";
import { joinSpools } from "./join-gauges.ts";
import type { SpoolReading } from "./rules/gauges.ts";

export const spoolSchema = z
  .object({
    requests: z.int(),
    bytes: z.int().describe("Without the large payloads, which have objects of their own."),
    oldestAt: z.iso.datetime().nullable(),
    isCut: z.boolean().describe("The listing was cut, so `requests` and `bytes` are lower bounds."),
  })
  .nullable()
  .optional()
  .describe(
    "The requests held in the bucket until D1 takes them. " +
      "Null if the bucket could not be listed, and absent if there is no bucket.",
  );

/** One listing, and no call to D1. It never throws. A key does not name its request's source. */
export async function readSpool({ bucket, log }: Context): Promise<SpoolReading> {
  if (!bucket) return undefined;
  try {
    const { entries: listed, hasMore } = await listSpool(bucket);
    // No drain takes an object that is not a request, such as a folder's marker.
    const entries = listed.filter(({ key, requestId }) => key === spoolKey(requestId));
    return {
      requests: entries.length,
      bytes: entries.reduce((total, { sizeBytes }) => total + sizeBytes, 0),
      oldestAt: entries[0]?.at ?? null,
      isCut: hasMore,
    };
  } catch (error) {
    log({ event: "spool_unlisted", reason: messageOf(error) });
    return null;
  }
}

/** Each database has a spool of its own in the bucket. */
export async function readSpools(context: Context): Promise<SpoolReading> {
  if (!context.bucket) return undefined;
  const spools: SpoolReading[] = [];
  const waiting = everyDatabase(context).values();
  const readNext = async (): Promise<void> => {
    // If the bucket fails, one wait for it is enough.
    for (const own of waiting) if (!spools.includes(null)) spools.push(await readSpool(own));
  };
  await Promise.all(Array.from({ length: MAX_AT_ONCE }, readNext));
  return joinSpools(spools);
}

export function showSpool(spool: SpoolReading): z.infer<typeof spoolSchema> {
  return spool && { ...spool, oldestAt: isoTime(spool.oldestAt) };
}
