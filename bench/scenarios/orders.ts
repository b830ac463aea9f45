import { compare } from "../compare.ts";
import { round } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { bodyOf, list, type Workload } from "../workloads.ts";

const PRODUCTS = 1000;

const CATALOGUE = `
  WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ${PRODUCTS - 1})
  INSERT INTO products (id, sku, name) SELECT 'p' || i, 'sku-' || i, 'Product ' || i FROM n`;

/** Orders of five lines, each of which looks up its product. Their deliveries are written and not made. */
export async function orders(settings: Settings) {
  const measure = (requests, size) => () =>
    round("sluice", settings, savedOrders(sized(requests, settings), size), { seed: CATALOGUE });
  await compare(settings.rounds, {
    "1 a request": measure(2000, 1),
    "60 a request": measure(200, 60),
  });
}

function savedOrders(requests: number, size: number): Workload {
  const event = (n) => ({
    eventId: `e${n}`,
    type: "order.saved",
    orderId: `o${n}`,
    customerId: `c${n % 1000}`,
    version: 1,
    email: `c${n % 1000}@example.com`,
    status: "pending",
    lines: list(5, (line) => ({
      lineId: `l${line}`,
      sku: `sku-${(7 * n + line) % PRODUCTS}`,
      quantity: 1 + line,
    })),
  });
  return {
    source: "orders",
    bodies: list(requests, (request) => bodyOf(list(size, (n) => event(request * size + n)))),
    items: requests * size,
    progress: "SELECT coalesce(max(rowid), 0) AS n FROM orders",
    proof: "SELECT count(*) / 5 AS n FROM order_lines WHERE product_id GLOB 'p*'",
  };
}
