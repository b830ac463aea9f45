import { z } from "zod";
import type { GroupChangeInput } from "../../admin/dead-letters/change-group.ts";
import {
  checkDiscardableItem,
  checkDiscardableRequest,
  discardGroup,
  discardItem,
  discardRequest,
} from "../../admin/dead-letters/discard.ts";
import { readGroup } from "../../admin/dead-letters/groups.ts";
import { groupSchema } from "../../admin/dead-letters/list-dead-letters.ts";
import { resendGroup } from "../../admin/dead-letters/resend-group.ts";
import { periodFields, tenantSchema, timeSchema } from "../../admin/page.ts";
import { itemRefSchema, requestRefSchema } from "../../admin/requests/read-payload.ts";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { whyLeft } from "../../base/group-outcome.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import type { Pages } from "../context.ts";
import { itemLink, link, requestLink } from "../links.ts";
import { Notice } from "../parts/blocks.tsx";
import { RESEND_EFFECT } from "../parts/deliveries.tsx";
import { type Group, GroupFacts, groupQuery, lettersIn } from "../parts/group.tsx";
import { parse } from "../parts/refusal.tsx";
import { addChange, impossible } from "../parts/routes.tsx";
import { RequestLink } from "../parts/values.tsx";

interface GroupChange {
  verb: string;
  effect: string;
  done: string;
  target: z.ZodType<Group>;
  make(
    context: Context,
    input: GroupChangeInput,
  ): Promise<Result<{ discarded?: number; resent?: number; queued?: number; hasMore: boolean }>>;
}

const anyGroup = groupSchema.extend({ tenant: tenantSchema.optional(), ...periodFields });

const GROUP_CHANGES: GroupChange[] = [
  {
    verb: "Discard",
    effect: "They stop being dead letters without taking effect, and no retry will run them.",
    done: "Discarded",
    target: anyGroup,
    make: discardGroup,
  },
  {
    verb: "Resend",
    effect: RESEND_EFFECT,
    done: "Queued",
    target: anyGroup.extend({ kind: z.literal("delivery") }),
    make: resendGroup,
  },
];

const count = z.coerce.number().int().min(0);

/** What a group's question showed. Nobody has confirmed the dead letters that come after it. */
const shownSchema = z.object({ to: timeSchema, failedBy: timeSchema, atMost: count, count });

export function addDeadLetterChanges(pages: Pages): void {
  addChange(pages, "/requests/:requestId/items/:index/discard", {
    section: "Dead letters",
    target: itemRefSchema,
    async ask(context, { requestId, index }) {
      const backTo = itemLink(requestId, index);
      const item = await checkDiscardableItem(context, { requestId, index });
      if (!item.ok) return impossible("Nothing to discard", item, backTo);
      return ok({
        title: "Discard this item?",
        effect: (
          <>
            Item {index} of <RequestLink id={requestId} /> stops being a dead letter, and no retry
            will run it. Its receipt still counts it as rejected.
          </>
        ),
        subject: item.value.isDue && (
          <Notice tone="warn">It is queued to run again. Discarding it cancels that.</Notice>
        ),
        verb: "Discard",
        backTo,
      });
    },
    make: discardItem,
    report: (_done, { index }) => ({ tone: "good", text: `Discarded item ${index}.` }),
    next: () => link("/dead-letters"),
  });

  addChange(pages, "/requests/:requestId/discard", {
    section: "Dead letters",
    target: requestRefSchema,
    async ask(context, { requestId }) {
      const backTo = requestLink(requestId);
      const request = await checkDiscardableRequest(context, { requestId });
      if (!request.ok) return impossible("Nothing to discard", request, backTo);
      return ok({
        title: "Discard this request?",
        effect: (
          <>
            Request <RequestLink id={requestId} /> stops being a dead letter. Those of its items
            that have not taken effect never will.
          </>
        ),
        verb: "Discard",
        backTo,
      });
    },
    make: discardRequest,
    report: () => ({ tone: "good", text: "Discarded the request." }),
    next: () => link("/dead-letters"),
  });

  for (const change of GROUP_CHANGES) addGroupChange(pages, change);
}

function addGroupChange(pages: Pages, { verb, effect, done, target, make }: GroupChange): void {
  addChange(pages, `/dead-letters/${verb.toLowerCase()}`, {
    section: "Dead letters",
    target,
    async ask(context, group) {
      const read = await readGroup(context, group);
      if (!read.ok) return read;
      const { group: seen, unreachable } = read.value;
      if (unreachable) {
        const remedy = "Narrow the group to a tenant that lives elsewhere, or wait.";
        return refuse("unavailable", `No answer came from ${unreachable.join(", ")}. ${remedy}`);
      }
      const facts = <GroupFacts group={group} />;
      const backTo = link("/dead-letters/group", groupQuery(group));
      if (!seen || seen.queued === seen.count) {
        const why = seen
          ? "Every item of this group is queued to run again. Those that are rejected again can then be discarded."
          : "No dead letter has this cause.";
        return ok({
          title: `Nothing to ${verb.toLowerCase()}`,
          effect: why,
          subject: facts,
          backTo,
        });
      }
      const atMost = seen.count - seen.queued;
      return ok({
        title: `${verb} ${lettersIn(group.kind, atMost)}?`,
        effect,
        subject: (
          <>
            {facts}
            {seen.queued > 0 && (
              <Notice tone="warn">
                This leaves {lettersIn(group.kind, seen.queued)} queued to run again.
              </Notice>
            )}
          </>
        ),
        shown: {
          to: isoTime(seen.newestAt + 1),
          failedBy: isoTime(seen.lastFailedAt),
          atMost: String(atMost),
          count: String(seen.count),
        },
        verb,
        backTo,
      });
    },
    async make(context, input, typed) {
      const shown = parse(shownSchema, typed);
      if (!shown.ok) return shown;
      const { count, ...bounds } = shown.value;
      const made = await make(context, { ...input, ...bounds });
      return made.ok ? ok({ ...made.value, count, atMost: bounds.atMost }) : made;
    },
    report({ discarded, resent, count, atMost, ...outcome }, { kind }) {
      const changed = discarded ?? resent ?? 0;
      const what = changed === 0 ? "Nothing was changed." : `${done} ${lettersIn(kind, changed)}.`;
      return {
        tone: changed > 0 && changed === atMost ? "good" : "warn",
        text: [what, ...whyLeft(count, { ...outcome, changed })].join(" "),
      };
    },
    next: () => link("/dead-letters"),
  });
}
