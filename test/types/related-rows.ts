// Compiled, never run. Each `@ts-expect-error` fails the build if its line starts to compile.
import { z } from "zod";
import { orderLines, orders, products } from "../../src/app/tables.ts";
import { bearer, lookup, source, target } from "../../src/sluice.ts";

const orderRows = target(orders, { key: ["id"], merge: "columns" });
const lineRows = target(orderLines, {
  key: ["orderId", "lineId"],
  scope: ["orderId"],
  version: "integer",
});
const productRows = target(products, { key: ["id"], scope: [] });
const productId = lookup(products, { sku: "x" }, "id");
const orNull = lookup(products, { sku: "x" }, "id", { ifMissing: "null" });
const line = { lineId: "a", quantity: 1, productId };

lineRows.replace({ orderId: "7" }, [line], { version: 1 });
productRows.replace({}, [{ id: "a", sku: "x", name: "A" }]);
orderRows.update({ id: productId, note: orNull });

// @ts-expect-error: no such column to take
lookup(products, { sku: "x" }, "price");
// @ts-expect-error: no such column to look by
lookup(products, { code: "x" }, "id");
// @ts-expect-error: the wrong type for the column to look by
lookup(products, { sku: 7 }, "id");
// @ts-expect-error: text into a column of numbers
lineRows.replace({ orderId: "7" }, [{ ...line, quantity: productId }], { version: 1 });
// @ts-expect-error: it may be null, and the column may not
lineRows.replace({ orderId: "7" }, [{ ...line, productId: orNull }], { version: 1 });
// @ts-expect-error: so may the column that it takes
orderRows.update({ id: "7", status: lookup(orders, { id: "8" }, "note") });
// @ts-expect-error: not the scope's column
lineRows.replace({ lineId: "a" }, [line], { version: 1 });
// @ts-expect-error: a row lacks the rest of its key
lineRows.replace({ orderId: "7" }, [{ quantity: 1, productId }], { version: 1 });
// @ts-expect-error: this target has a version
lineRows.replace({ orderId: "7" }, []);
// @ts-expect-error: this one has no scope
orderRows.replace({}, []);
// @ts-expect-error: no such scope column
target(products, { key: ["id"], scope: ["shop"] });

const rest = { auth: bearer("TOKEN"), schema: z.any(), handle: () => [] };
source({ ...rest, snapshot: { of: productRows } });
// @ts-expect-error: a snapshot needs a target with a scope
source({ ...rest, snapshot: { of: orderRows } });
