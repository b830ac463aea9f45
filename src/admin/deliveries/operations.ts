import { changeSchema } from "../audit/change.ts";
import { operation } from "../operation.ts";
import { blockedKeyPageSchema, blockedKeyQuerySchema, listBlockedKeys } from "./blocked-keys.ts";
import {
  deliveryKeySchema,
  deliveryPageSchema,
  deliveryQuerySchema,
  fullDeliverySchema,
  getDelivery,
  listDeliveries,
} from "./list-deliveries.ts";
import { repairDelivery } from "./repair-delivery.ts";

export const DELIVERY_OPERATIONS = [
  operation("GET /v1/admin/deliveries", {
    name: "listDeliveries",
    summary: "List deliveries, newest first",
    query: deliveryQuerySchema,
    answer: [deliveryPageSchema, "A page of deliveries."],
    run: listDeliveries,
  }),
  operation("GET /v1/admin/deliveries/{key}", {
    name: "getDelivery",
    summary: "Show a delivery with its body",
    params: deliveryKeySchema,
    answer: [fullDeliverySchema, "The delivery."],
    run: getDelivery,
  }),
  operation("GET /v1/admin/blocked-keys", {
    name: "listBlockedKeys",
    summary: "List the order keys on which deliveries wait, the oldest blocker first",
    query: blockedKeyQuerySchema,
    answer: [blockedKeyPageSchema, "A page of keys. A short or empty one may have a `nextCursor`."],
    run: listBlockedKeys,
  }),
  operation("POST /v1/admin/deliveries/{key}/resend", {
    name: "resendDelivery",
    summary: "Call again, with the same key and bytes",
    params: deliveryKeySchema,
    body: changeSchema,
    answer: [fullDeliverySchema, "The delivery."],
    run: (context, input) => repairDelivery(context, { ...input, repair: "resend" }),
  }),
  operation("POST /v1/admin/deliveries/{key}/mark-delivered", {
    name: "markDelivered",
    summary: "Record that a delivery did arrive",
    params: deliveryKeySchema,
    body: changeSchema,
    answer: [fullDeliverySchema, "The delivery."],
    run: (context, input) => repairDelivery(context, { ...input, repair: "markDelivered" }),
  }),
  operation("POST /v1/admin/deliveries/{key}/discard", {
    name: "discardDelivery",
    summary: "Give up on a delivery",
    params: deliveryKeySchema,
    body: changeSchema,
    answer: [fullDeliverySchema, "The delivery."],
    run: (context, input) => repairDelivery(context, { ...input, repair: "discard" }),
  }),
];
