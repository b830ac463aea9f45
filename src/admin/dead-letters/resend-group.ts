import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { abortIfDeliveryChanged, resendDelivery } from "../deliveries/sql.ts";
import { periodFields } from "../page.ts";
import { groupSchema } from "./list-dead-letters.ts";
import { selectDeadLetters } from "./sql.ts";

/** In one transaction. Each takes two statements. */
const PASS_DELIVERIES = 250;

/** In one call. Each takes two of the free plan's 50 calls to D1. */
const MAX_PASSES = 16;

export const resendGroupSchema = changeSchema.extend({
  ...groupSchema.shape,
  ...periodFields,
  kind: z.literal("delivery"),
});

export const resentSchema = z.object({
  resent: z.int(),
  hasMore: z.boolean().describe("The group is too large for one call."),
});

export type Resent = z.infer<typeof resentSchema>;

/** Resends the stopped deliveries of one cause. Each transaction has its own audit row. */
export async function resendGroup(
  context: Context,
  { actor, reason, ...named }: Omit<z.output<typeof resendGroupSchema>, "kind">,
): Promise<Result<Resent>> {
  const group = { ...named, kind: "delivery" } as const;
  const subject = `destination ${group.name}`;
  // Only forward, so that a delivery which stops again at once is not resent twice.
  let after: number[] = [];
  let resent = 0;
  let hasMore = true;
  for (let passes = 0; hasMore && passes < MAX_PASSES; passes++) {
    const rows = await context.db.all(selectDeadLetters(group, { after, limit: PASS_DELIVERIES }));
    const last = rows.at(-1);
    if (last) {
      const details = { cause: group.cause, count: rows.length };
      const resends = rows
        .map(({ key, generation }) => ({ key: key ?? "", generation: generation ?? 0 }))
        .flatMap((read) => [abortIfDeliveryChanged(read), resendDelivery(read.key, context.now())]);
      const committed = await commitChange(
        context,
        { actor, reason, action: "resend", subject, details },
        [...resends, probeNow(group.name)],
      );
      if (!committed.ok) continue;
      resent += rows.length;
      after = [last.seq, last.part];
    }
    hasMore = rows.length === PASS_DELIVERIES;
  }
  await wakeDestination(context, group.name);
  return ok({ resent, hasMore });
}
