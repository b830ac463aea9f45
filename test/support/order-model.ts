/** What must come of the example app's `products` and `orders`. It imports nothing of src/. */

/** Applies each event once, in the order of versions. Refunds have none, and need none. */
export function orderTablesOf(catalogue, events) {
  const [orders, linesByOrder, refunds] = [new Map(), new Map(), []];
  for (const event of events.toSorted((a, b) => (a.version ?? 0) - (b.version ?? 0))) {
    const { type, orderId: id, customerId, email, status, note } = event;
    if (type === "refund.created") {
      refunds.push({ id: event.refundId, order_id: id, amount_minor: event.amountMinor });
    } else if (type === "order.saved") {
      orders.set(id, { note: null, ...orders.get(id), id, customer_id: customerId, email, status });
      linesByOrder.set(id, event.lines);
    } else {
      if (status !== undefined) orders.get(id).status = status;
      if (note !== undefined) orders.get(id).note = note;
    }
  }
  return {
    products: catalogue,
    orders: [...orders.values()],
    order_lines: [...linesByOrder].flatMap(([id, lines]) =>
      lines.map(({ lineId, sku, quantity }) => ({
        order_id: id,
        line_id: lineId,
        product_id: catalogue.find((product) => product.sku === sku).id,
        quantity,
      })),
    ),
    refunds,
  };
}
