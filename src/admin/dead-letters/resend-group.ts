import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { saveRepairs } from "../../outbox/deliveries.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { resent } from "../../outbox/rules/state.ts";
import { unreachableFields } from "../databases.ts";
import { changeGroup, deliveryRefOf, groupChangeSchema } from "./change-group.ts";

export const resendGroupSchema = groupChangeSchema.extend({ kind: z.literal("delivery") });

export const resentSchema = z.object({
  resent: z.int(),
  hasMore: z.boolean().describe("The group is too large for one call."),
  ...unreachableFields,
});

/** Resends the dead and unknown deliveries of one cause. */
export async function resendGroup(
  context: Context,
  input: Omit<z.output<typeof resendGroupSchema>, "kind">,
): Promise<Result<z.infer<typeof resentSchema>>> {
  const group = { ...input, kind: "delivery" } as const;
  const done = await changeGroup(context, group, {
    action: "resend",
    statements: (rows) => [
      ...saveRepairs(rows.map((row) => resent(deliveryRefOf(row), context.now()))),
      probeNow(group.name),
    ],
  });
  if (!done.ok) return done;
  const { changed: resentCount, ...rest } = done.value;
  return ok({ resent: resentCount, ...rest });
}
