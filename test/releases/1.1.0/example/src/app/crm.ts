import { z } from "zod";
import { destination, id, replySource, target } from "sluice-d1";
import { orders } from "./tables.ts";

/** A stamp column of its own, since replies have no version to compare with the events'. */
const crmIds = target(orders, { key: ["id"], stamp: "crmStamp" });

/** Stores the id that the CRM has for an order. */
export const crmReplies = replySource({
  schema: z.object({
    call: z.object({ path: z.tuple([z.literal("orders"), id()]) }),
    body: z.object({ id: id() }),
  }),
  targets: [crmIds],
  handle: ({ call, body }) => [crmIds.update({ id: call.path[1], crmId: body.id })],
});

/** While the URL is unset, its deliveries are held. */
export const crm = destination<{ status: string }>({
  url: "CRM_URL",
  unsigned: true,
  replies: crmReplies,
});
