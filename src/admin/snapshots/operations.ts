import { requestSchema } from "../../inbox/receipt.ts";
import { changeSchema } from "../audit/change.ts";
import { operation } from "../operation.ts";
import { requestRefSchema } from "../requests/read-payload.ts";
import {
  confirmSnapshot,
  dismissSnapshot,
  listHeldSnapshots,
  snapshotPageSchema,
  snapshotQuerySchema,
} from "./held-snapshots.ts";

export const SNAPSHOT_OPERATIONS = [
  operation("GET /v1/admin/snapshots", {
    name: "listHeldSnapshots",
    summary: "List the snapshots whose deletes are held, newest first",
    query: snapshotQuerySchema,
    answer: [snapshotPageSchema, "A page of their requests."],
    run: listHeldSnapshots,
  }),
  operation("POST /v1/admin/snapshots/{requestId}/confirm", {
    name: "confirmSnapshot",
    summary: "Let a held snapshot delete the rows that it lacks",
    params: requestRefSchema,
    body: changeSchema,
    answer: [requestSchema, "Its request, queued again. Its receipt will count what is deleted."],
    run: confirmSnapshot,
  }),
  operation("POST /v1/admin/snapshots/{requestId}/dismiss", {
    name: "dismissSnapshot",
    summary: "End a snapshot's hold, and keep the rows that it lacks",
    params: requestRefSchema,
    body: changeSchema,
    answer: [requestSchema, "Its request, queued again."],
    run: dismissSnapshot,
  }),
];
