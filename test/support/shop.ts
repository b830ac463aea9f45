/** Items for the example app's `products` and `orders`. */

export const product = (id: string, more = {}) => ({ id, sku: `sku-${id}`, name: id, ...more });

const common = (type: string, orderId: string, eventId: string) => ({
  eventId,
  type,
  orderId,
  customerId: "c1",
});

/** Each of `lines` is a line's id, and the id of its product. */
export function saved(orderId: string, version: number, lines: string[], more = {}) {
  return {
    ...common("order.saved", orderId, `${orderId}-${version}`),
    version,
    email: "buyer@example.com",
    status: "pending",
    lines: lines.map((id) => ({ lineId: id, sku: `sku-${id}`, quantity: version })),
    ...more,
  };
}

export function patched(orderId: string, version: number, fields) {
  return { ...common("order.patched", orderId, `${orderId}-${version}`), version, ...fields };
}

export function refund(orderId: string, refundId: string, amountMinor: number) {
  const eventId = `${refundId}-${amountMinor}`;
  return { ...common("refund.created", orderId, eventId), refundId, amountMinor };
}

export function permutations(list) {
  if (list.length < 2) return [list];
  return list.flatMap((first, at) =>
    permutations(list.toSpliced(at, 1)).map((rest) => [first, ...rest]),
  );
}
