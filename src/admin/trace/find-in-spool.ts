import { messageOf } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { type LocatedRequest, locateRequest } from "../../inbox/spool/locate.ts";
import { findSpooled } from "../../inbox/spool/spool.ts";

/**
 * The request with this whole id, if only the bucket has it. Call it before searching D1, so that a
 * drain between the two hides nothing. A bucket that fails does not stop that search.
 */
export async function findInSpool(
  context: Context,
  id: string,
): Promise<LocatedRequest | "absent" | "unknown"> {
  if (!context.bucket) return "absent";
  try {
    if (!(await findSpooled(context.bucket, id))) return "absent";
    // The write that was abandoned may have landed, and then D1 knows more.
    const request = await locateRequest(context, id);
    return request?.isSpooled ? request : "absent";
  } catch (error) {
    context.log({ event: "spool_unsearched", reason: messageOf(error) });
    return "unknown";
  }
}
