import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import { bringRequestsForward } from "../../inbox/sweep/bring-forward.ts";
import { findEndpoint } from "../../outbox/call.ts";
import { bringForward } from "../../outbox/deliveries.ts";
import { closeBreaker } from "../../outbox/destinations.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import type { Subject } from "../../platform/counters.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { checkKnown, subjectFields } from "./pause.ts";

/** Rows in one transaction. Each request also takes a queue message. */
const MAX_BROUGHT_FORWARD = { source: 2000, destination: 5000 };

export const triedSchema = z.object({
  ...subjectFields,
  broughtForward: z.int().describe("Retrying requests or deliveries that are now due."),
  hasMore: z.boolean().describe("There may be more than one call takes. Repeat it."),
});

/** Ends a destination's back-off, and makes its retries, or those of a source, due at once. */
export async function tryNow(
  context: Context,
  { kind, name, ...change }: Change & Subject,
): Promise<Result<z.infer<typeof triedSchema>>> {
  const ready = await checkReady(context, { kind, name });
  if (!ready.ok) return ready;
  const now = context.now();
  const limit = MAX_BROUGHT_FORWARD[kind];
  const committed = await commitChange<Pick<Pointer, "id" | "generation">>(
    context,
    { ...change, action: "try_now", subject: `${kind} ${name}` },
    kind === "source"
      ? [bringRequestsForward(name, now, limit)]
      : [closeBreaker(name), bringForward(name, now, limit)],
  );
  if (!committed.ok) return committed;
  const due = committed.value;
  if (kind === "destination") await wakeDestination(context, name);
  else
    await dispatch(
      context,
      due.map((request) => pointerTo("request", request)),
    );
  return ok({ kind, name, broughtForward: due.length, hasMore: due.length === limit });
}

/** Refuses where nothing would be tried, so that the answer is never an empty promise. */
export async function checkReady(
  context: Context,
  { kind, name }: Subject,
): Promise<Result<unknown>> {
  const known = await checkKnown(context, { kind, name });
  if (!known.ok) return known;
  if ((await context.db.all(selectPaused(kind))).some((paused) => paused.name === name)) {
    return refuse("conflict", `The ${kind} is paused. Resume it first.`);
  }
  const endpoint = kind === "destination" ? await findEndpoint(context, name) : known;
  return endpoint.ok ? endpoint : refuse("conflict", endpoint.detail);
}
