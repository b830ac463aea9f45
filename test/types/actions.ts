// Compiled, never run. Each `@ts-expect-error` fails the build if its line starts to compile.
import { z } from "zod";
import { accounting } from "../../src/app/destinations.ts";
import { accountingEntries, bonusBalances, purchases, readings } from "../../src/app/tables.ts";
import { bearer, id, instant, source, target } from "../../src/sluice.ts";

const readingRows = target(readings, { key: ["deviceId", "at"] });
const purchaseRows = target(purchases, { key: ["id"], version: ["instant", "integer"] });
const entries = target(accountingEntries, { key: ["purchaseId"] });
const balances = target(bonusBalances, { key: ["customerId"] });
const reading = { deviceId: "d", at: "t", value: 1 };

readingRows.upsert(reading);
purchaseRows.update({ id: "7", status: "paid" }, { version: [new Date(), 1n] });
balances.add({ customerId: "c" }, { points: 1 });

// @ts-expect-error: no such key column
target(readings, { key: ["device"] });
// @ts-expect-error: no such stamp column
target(readings, { key: ["deviceId", "at"], stamp: "mark" });
// @ts-expect-error: no such column
readingRows.upsert({ ...reading, colour: "red" });
// @ts-expect-error: the wrong type for a column
readingRows.upsert({ ...reading, value: "1" });
// @ts-expect-error: a required column is missing
readingRows.upsert({ deviceId: "d", at: "t" });
// @ts-expect-error: half of the key is missing
readingRows.update({ deviceId: "d", value: 1 });
// @ts-expect-error: this target has no version
readingRows.upsert(reading, { version: 1 });
// @ts-expect-error: this one has, and every write supplies it
purchaseRows.remove({ id: "7" });
// @ts-expect-error: the parts of the version are swapped
purchaseRows.remove({ id: "7" }, { version: [1, new Date()] });
// @ts-expect-error: a table with no stamp column cannot be upserted
entries.upsert({ purchaseId: "7", amountMinor: 1 });
// @ts-expect-error: not a numeric column
purchaseRows.add({ id: "7" }, { status: 1 });
// @ts-expect-error: not the destination's body
accounting.send({ purchaseId: 7 });

const auth = bearer("TOKEN");
const schema = z.object({ deviceId: id(), at: instant(), value: z.number() });

source({ auth, schema, handle: (item) => [item.value > 0 && readingRows.upsert(item)] });
// @ts-expect-error: no such field in the schema
source({ auth, schema, handle: (item) => readingRows.upsert({ ...item, value: item.celsius }) });
// @ts-expect-error: handlers are synchronous
source({ auth, schema, handle: async (item) => readingRows.upsert(item) });
