import { discardItem, discardRequest } from "../../admin/dead-letters/discard.ts";
import { itemRefSchema, requestRefSchema } from "../../admin/requests/read-payload.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { itemLink, link, requestLink } from "../links.ts";
import { addChange } from "../parts/change.tsx";
import { RequestLink } from "../parts/values.tsx";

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
}
