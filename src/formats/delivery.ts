export const OPEN_DELIVERY_STATUSES = ["queued", "sending", "retrying"] as const;
/** These wait for an operator, and are never pruned. */
export const STOPPED_DELIVERY_STATUSES = ["dead", "unknown"] as const;
export const FINISHED_DELIVERY_STATUSES = ["delivered", "discarded"] as const;
export const DELIVERY_STATUSES = [
  ...OPEN_DELIVERY_STATUSES,
  ...STOPPED_DELIVERY_STATUSES,
  ...FINISHED_DELIVERY_STATUSES,
] as const;

export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];
