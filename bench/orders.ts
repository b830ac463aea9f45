import { bodyOf, list, type Workload } from "./workloads.ts";

const PRODUCTS = 1000;

export const CUSTOMERS = 1000;

/** The products that the orders' lines look up. */
export const CATALOGUE = `
  WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ${PRODUCTS - 1})
  INSERT INTO products (id, sku, name) SELECT 'p' || i, 'sku-' || i, 'Product ' || i FROM n`;

/** No customer's id or address is a part of another's, so each can be searched for as text. */
export function customerOf(n: number) {
  const digits = String(n).padStart(4, "0");
  return { customerId: `customer-${digits}`, email: `person-${digits}@example.com` };
}

/** An order of five lines. Its id and its event's start with `prefix`. */
export function savedOrder(n: number, { prefix = "", customer = n % CUSTOMERS } = {}) {
  return {
    eventId: `${prefix}e${n}`,
    type: "order.saved",
    orderId: `${prefix}o${n}`,
    ...customerOf(customer),
    version: 1,
    status: "pending",
    lines: list(5, (line) => ({
      lineId: `l${line}`,
      sku: `sku-${(7 * n + line) % PRODUCTS}`,
      quantity: 1 + line,
    })),
  };
}

export function savedOrders(requests: number, size: number, prefix = ""): Workload {
  const batch = (request) => list(size, (n) => savedOrder(request * size + n, { prefix }));
  return {
    source: "orders",
    bodies: list(requests, (request) => bodyOf(batch(request))),
    items: requests * size,
    progress: "SELECT coalesce(max(rowid), 0) AS n FROM orders",
    proof: "SELECT count(*) / 5 AS n FROM order_lines WHERE product_id GLOB 'p*'",
  };
}
