import { changeSchema } from "../audit/change.ts";
import { operation } from "../operation.ts";
import { itemRefSchema, requestRefSchema } from "../requests/read-payload.ts";
import { groupChangeSchema } from "./change-group.ts";
import {
  discardedGroupSchema,
  discardedSchema,
  discardGroup,
  discardItem,
  discardRequest,
} from "./discard.ts";
import {
  deadLetterPageSchema,
  deadLetterQuerySchema,
  groupPageSchema,
  groupQuerySchema,
  listDeadLetterGroups,
  listDeadLetters,
} from "./list-dead-letters.ts";
import { resendGroup, resendGroupSchema, resentSchema } from "./resend-group.ts";

export const DEAD_LETTER_OPERATIONS = [
  operation("GET /v1/admin/dead-letters", {
    name: "listDeadLetterGroups",
    summary: "Group dead letters by cause, largest first",
    query: groupQuerySchema,
    answer: [groupPageSchema, "A page of groups."],
    run: listDeadLetterGroups,
  }),
  operation("GET /v1/admin/dead-letters/entries", {
    name: "listDeadLetters",
    summary: "List the dead letters of one group, oldest first",
    query: deadLetterQuerySchema,
    answer: [deadLetterPageSchema, "A page of dead letters."],
    run: listDeadLetters,
  }),
  operation("POST /v1/admin/requests/{requestId}/items/{index}/discard", {
    name: "discardItem",
    summary: "Give up on a rejected item",
    params: itemRefSchema,
    body: changeSchema,
    answer: [discardedSchema, "It is no longer a dead letter."],
    run: discardItem,
  }),
  operation("POST /v1/admin/requests/{requestId}/discard", {
    name: "discardRequest",
    summary: "Give up on a dead request",
    params: requestRefSchema,
    body: changeSchema,
    answer: [discardedSchema, "It is no longer a dead letter."],
    run: discardRequest,
  }),
  operation("POST /v1/admin/dead-letters/discard", {
    name: "discardDeadLetters",
    summary: "Give up on the dead letters of one group",
    body: groupChangeSchema,
    answer: [discardedGroupSchema, "How many were discarded."],
    run: discardGroup,
  }),
  operation("POST /v1/admin/dead-letters/resend", {
    name: "resendDeadLetters",
    summary: "Call again for each delivery of one group",
    body: resendGroupSchema,
    answer: [resentSchema, "How many were queued again."],
    run: resendGroup,
  }),
];
