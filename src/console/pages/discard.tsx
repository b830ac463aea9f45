import { ok } from "../../core/errors.ts";
import { discardGroup, discardItem, discardRequest } from "../../pipeline/discard.ts";
import { groupSchema, listDeadLetterGroups } from "../../pipeline/list-dead-letters.ts";
import { periodFields } from "../../pipeline/page.ts";
import { itemRefSchema, requestRefSchema } from "../../pipeline/read-payload.ts";
import { itemLink, link, requestLink } from "../links.ts";
import { addChange } from "../parts/change.tsx";
import { GroupFacts, groupQuery, lettersIn } from "../parts/group.tsx";
import { RequestLink } from "../parts/values.tsx";
import type { Pages } from "../visit.ts";

/** The largest groups, among which the one to discard is looked up for its count. */
const COUNTED_GROUPS = 1000;

export function addDiscard(pages: Pages): void {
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
    next: () => link("/dead-letters", { done: "discarded" }),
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
    next: () => link("/dead-letters", { done: "discarded" }),
  });

  addChange(pages, "/dead-letters/discard", {
    section: "Dead letters",
    target: groupSchema.extend(periodFields),
    async ask(context, group) {
      const { kind, name, cause, from, to } = group;
      const owner = kind === "delivery" ? { destination: name } : { source: name };
      const filter = { kind, ...owner, from, to, limit: COUNTED_GROUPS };
      const page = await listDeadLetterGroups(context, filter);
      if (!page.ok) return page;
      const count = page.value.groups.find((one) => one.cause === cause)?.count;
      const letters = count === undefined ? "all of this cause" : lettersIn(kind, count);
      return ok({
        title: `Discard ${letters}?`,
        effect: "They stop being dead letters without taking effect, and no retry will run them.",
        subject: <GroupFacts group={group} />,
        verb: "Discard",
        backTo: link("/dead-letters/group", groupQuery(group)),
      });
    },
    make: discardGroup,
    next: (_group, { hasMore }) => link("/dead-letters", { done: hasMore ? "begun" : "discarded" }),
  });
}
