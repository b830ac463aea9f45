import { messageOf } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { keyAt, PROBES_PREFIX } from "../../formats/objects.ts";

/** The calls that Sluice needs of a bucket, in the order in which they are tried. */
export const BUCKET_STEPS = ["put", "get", "list", "delete"] as const;

type Step = (typeof BUCKET_STEPS)[number];

/** The name under which a step that passed is recorded, beside the probes of the queues. */
export function probeNameOf(step: Step): string {
  return `bucket.${step}`;
}

/** Takes a test object through each step, and returns those that passed before one failed. */
export async function probeBucket(context: Context): Promise<Step[]> {
  const { bucket } = context;
  if (!bucket) return [];
  const key = `${keyAt(PROBES_PREFIX, context.now())}/${context.newId()}`;
  const bytes = new TextEncoder().encode(key);
  const read = (): Promise<Uint8Array | undefined> => bucket.get(key, 0, bytes.length);
  const works: Record<Step, () => Promise<boolean>> = {
    put: () => bucket.put(key, bytes).then(() => true),
    get: async () => new TextDecoder().decode(await read()) === key,
    list: async () => (await bucket.list(key, 1)).objects[0]?.key === key,
    delete: () => bucket.delete([key]).then(async () => (await read()) === undefined),
  };
  for (const [passed, step] of BUCKET_STEPS.entries()) {
    const outcome = await works[step]().catch(messageOf);
    if (outcome === true) continue;
    context.log({ event: "bucket_probe_failed", step, reason: outcome || "It had no effect." });
    await bucket.delete([key]).catch(() => {});
    return BUCKET_STEPS.slice(0, passed);
  }
  return [...BUCKET_STEPS];
}
