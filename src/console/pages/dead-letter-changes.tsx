import { z } from "zod";
import type { Change } from "../../admin/audit/change.ts";
import { discardGroup, discardItem, discardRequest } from "../../admin/dead-letters/discard.ts";
import { groupSchema, listDeadLetterGroups } from "../../admin/dead-letters/list-dead-letters.ts";
import { resendGroup } from "../../admin/dead-letters/resend-group.ts";
import { periodFields } from "../../admin/page.ts";
import { itemRefSchema, requestRefSchema } from "../../admin/requests/read-payload.ts";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import type { Pages } from "../context.ts";
import { itemLink, link, requestLink } from "../links.ts";
import { RESEND_EFFECT } from "../parts/deliveries.tsx";
import { type Group, GroupFacts, groupQuery, lettersIn } from "../parts/group.tsx";
import { parse } from "../parts/refusal.tsx";
import { addChange } from "../parts/routes.tsx";
import { RequestLink } from "../parts/values.tsx";

/** The largest groups, among which the one to change is looked up for its count. */
const COUNTED_GROUPS = 1000;

interface GroupChange {
  verb: string;
  effect: string;
  done: string;
  target: z.ZodType<Group>;
  make(
    context: Context,
    input: Group & Change,
  ): Promise<Result<{ discarded?: number; resent?: number; hasMore: boolean }>>;
}

const anyGroup = groupSchema.extend(periodFields);

const GROUP_CHANGES: GroupChange[] = [
  {
    verb: "Discard",
    effect: "They stop being dead letters without taking effect, and no retry will run them.",
    done: "discarded",
    target: anyGroup,
    make: discardGroup,
  },
  {
    verb: "Resend",
    effect: RESEND_EFFECT,
    done: "resent",
    target: anyGroup.extend({ kind: z.literal("delivery") }),
    make: resendGroup,
  },
];

export function addDeadLetterChanges(pages: Pages): void {
  addChange(pages, "/requests/:requestId/items/:index/discard", {
    section: "Dead letters",
    target: itemRefSchema,
    ask: async (_context, { requestId, index }) =>
      ok({
        title: "Discard this item?",
        effect: (
          <>
            Item {index} of <RequestLink id={requestId} /> stops being a dead letter, and no retry
            will run it. Its receipt still counts it as rejected.
          </>
        ),
        verb: "Discard",
        backTo: itemLink(requestId, index),
      }),
    make: discardItem,
    report: () => ({ tone: "good", text: "The item was discarded." }),
    next: () => link("/dead-letters"),
  });

  addChange(pages, "/requests/:requestId/discard", {
    section: "Dead letters",
    target: requestRefSchema,
    ask: async (_context, { requestId }) =>
      ok({
        title: "Discard this request?",
        effect: (
          <>
            Request <RequestLink id={requestId} /> stops being a dead letter. Those of its items
            that have not taken effect never will.
          </>
        ),
        verb: "Discard",
        backTo: requestLink(requestId),
      }),
    make: discardRequest,
    report: () => ({ tone: "good", text: "The request was discarded." }),
    next: () => link("/dead-letters"),
  });

  for (const { verb, effect, done, target, make } of GROUP_CHANGES) {
    addChange(pages, `/dead-letters/${verb.toLowerCase()}`, {
      section: "Dead letters",
      target,
      async ask(context, group) {
        const { kind, name, cause, from, to } = group;
        const owner = kind === "delivery" ? { destination: name } : { source: name };
        const filter = { kind, ...owner, from, to, limit: COUNTED_GROUPS };
        const page = await listDeadLetterGroups(context, filter);
        if (!page.ok) return page;
        const seen = page.value.groups.find((one) => one.cause === cause);
        const letters = seen ? lettersIn(kind, seen.count) : "all of this cause";
        const isEmpty = !seen && page.value.nextCursor === null;
        // Leave out dead letters that arrive after this page is shown: nobody has confirmed them.
        const before = seen ? Date.parse(seen.newestAt) + 1 : (to ?? context.now());
        return ok({
          title: isEmpty ? `Nothing to ${verb.toLowerCase()}` : `${verb} ${letters}?`,
          effect: isEmpty ? "No dead letter has this cause." : effect,
          subject: <GroupFacts group={group} />,
          shown: { to: isoTime(before) },
          verb: isEmpty ? undefined : verb,
          backTo: link("/dead-letters/group", groupQuery(group)),
        });
      },
      async make(context, input, typed) {
        const to = parse(periodFields.to.unwrap(), typed.to);
        return to.ok ? make(context, { ...input, to: to.value }) : to;
      },
      report({ discarded = 0, resent = 0, hasMore }, { kind }) {
        const count = discarded + resent;
        const rest = hasMore
          ? " The group is too large for one step, so repeat this for the rest."
          : "";
        return {
          tone: count > 0 && !hasMore ? "good" : "warn",
          text: `${lettersIn(kind, count)} ${done}.${rest}`,
        };
      },
      next: () => link("/dead-letters"),
    });
  }
}
