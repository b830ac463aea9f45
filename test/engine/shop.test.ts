import * as fc from "fast-check";
import { expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { orders, refunds } from "../../src/app/tables.ts";
import { once, target } from "../../src/sluice.ts";
import { holding } from "../support/bindings.ts";
import { deletes, updates } from "../support/calls.ts";
import { CART_TABLES, cartSources } from "../support/cart-app.ts";
import { cartTablesOf, goodOf, historyOf, SKUS, stockOf } from "../support/cart-model.ts";
import { startSluice } from "../support/harness.ts";
import { replay } from "../support/operator.ts";
import { orderTablesOf } from "../support/order-model.ts";
import { patched, product, refund, saved } from "../support/shop.ts";
import { thingsApp } from "../support/things.ts";

/** Raise it to search further. */
const EFFORT = 1;

const runs = (count: number) => ({ seed: 15, numRuns: count * EFFORT });

const oneOf = fc.constantFrom;
const maybe = (...values) => oneOf(undefined, ...values);
const upTo = (maxLength: number, entry, minLength = 0) =>
  fc.array(entry, { minLength, maxLength, size: "max" });
const distinct = (field: string, entry, minLength = 0) =>
  fc.uniqueArray(entry, { selector: (one) => one[field], minLength, maxLength: 3 });

const shuffled = (list) => fc.shuffledSubarray(list, { minLength: list.length });

/** The list, with some of its entries twice, in any order. */
const repeated = (list) => fc.subarray(list).chain((again) => shuffled([...list, ...again]));

/** Posts that hold these items, repeated, shuffled and split. */
const postsOf = (source: string, items) =>
  fc.tuple(repeated(items), upTo(6, oneOf(1, 1, 2, 3, 5, 8, 30), 1)).map(([all, sizes]) => {
    const [left, posts] = [[...all], []];
    while (left.length > 0) {
      posts.push({ source, body: left.splice(0, sizes[posts.length % sizes.length]) });
    }
    return posts;
  });

/** Each post, and which of the messages in the queue then runs: none, one or all. */
const scheduled = (posts) =>
  shuffled(posts).chain((all) =>
    fc.tuple(...all.map((post) => oneOf("none", "newest", "all").map((run) => ({ ...post, run })))),
  );

async function deliver(sluice, posts): Promise<void> {
  const { queues } = sluice;
  for (const { source, body, run } of posts) {
    await sluice.send(source, body);
    if (run === "newest") await sluice.consume(queues.messages.splice(-1));
    if (run === "all") await sluice.drain();
  }
  await sluice.drain();
}

const without = (columns: string[], rows) =>
  rows
    .map((row) => Object.entries(row).filter(([name]) => !columns.includes(name)))
    .map((cells) => JSON.stringify(Object.fromEntries(cells.sort())))
    .sort();

/** `exports` are pairs of a source and a body that should reconcile. */
async function expectEnd(sluice, model, exports): Promise<void> {
  const names = Object.keys(model);
  const read = () => Promise.all(names.map((name) => sluice.sql(`SELECT * FROM ${name}`)));
  const shown = (tables, ignored) =>
    Object.fromEntries(
      names.map((name, at) => [name, without(["crm_id", "crm_stamp", ...ignored], tables[at])]),
    );

  const tables = await read();
  expect(shown(tables, ["stamp"])).toEqual(shown(Object.values(model), []));
  // The child of a deleted parent may be rejected. The tables show that it had no part to play.
  const unfinished = await sluice.sql(`
    SELECT source, outcome, message FROM sluice_items
    WHERE outcome = 'waiting' OR (outcome = 'rejected' AND code <> 'parent_deleted')`);
  expect(unfinished).toEqual([]);
  expect((await sluice.admin("/v1/admin/snapshots")).snapshots).toEqual([]);

  expect((await replay(sluice, { mode: "rebuild" })).status).toBe("finished");
  expect(shown(await read(), []), "after a rebuild").toEqual(shown(tables, []));

  for (const [source, body] of exports) {
    const found = await sluice.admin(`/v1/admin/sources/${source}/reconcile`, body);
    expect(found.clean, JSON.stringify(found)).toBe(true);
  }
}

test("the example's products and orders end as the model says, however they arrive", async () => {
  const line = fc.record({
    lineId: oneOf("1", "2", "3"),
    sku: oneOf("sku-a", "sku-b"),
    quantity: fc.nat(9),
  });
  const status = oneOf("pending", "paid", "shipped");
  const save = fc.record({ status, email: oneOf("a@x", "b@x"), lines: distinct("lineId", line) });
  const patch = fc.record({ status: maybe("held", "paid"), note: maybe(null, "gift", "rush") });
  const order = fc.tuple(save, upTo(5, fc.oneof(save, patch, fc.nat(99))));
  const eventsOf = ([first, steps], n) =>
    [first, ...steps].map((step, at) => {
      if (typeof step === "number") return refund(`o${n}`, `r${n}-${at}`, step);
      return step.lines ? saved(`o${n}`, at, [], step) : patched(`o${n}`, at, step);
    });
  // Half of the products always stay, so no catalogue is held. The last has all that orders name.
  const catalogueOf = (always: string) =>
    fc
      .tuple(fc.subarray([..."abcd"]), oneOf("old", "new"))
      .map(([ids, name]) => [...new Set([...always, ...ids])].map((id) => product(id, { name })));

  const cases = fc
    .tuple(upTo(4, order, 1), upTo(2, catalogueOf("mnop")), catalogueOf("mnopab"))
    .chain(([orders, earlier, last]) => {
      const events = orders.flatMap(eventsOf);
      const catalogues = [...earlier, last];
      return postsOf("orders", events)
        .chain((posts) => scheduled([...posts, ...catalogues.map(() => ({ source: "products" }))]))
        .map((posts) => {
          // Catalogues have no version, so they are sent in order, though not processed so.
          const left = [...catalogues];
          return {
            events,
            last,
            posts: posts.map((p) => ({ ...p, body: p.body ?? left.shift() })),
          };
        });
    });

  await fc.assert(
    fc.asyncProperty(cases, async ({ events, last, posts }) => {
      const sluice = await startSluice(options);
      await deliver(sluice, posts);
      await expectEnd(sluice, orderTablesOf(last, events), [
        ["products", last],
        ["orders", events],
      ]);
    }),
    runs(8),
  );
});

test("carts, lines, their extras and stock end as the model says, however they arrive", async () => {
  const extra = { name: oneOf("wrap", "card"), price: fc.nat(9) };
  const extras = fc.uniqueArray(fc.record(extra), { selector: ({ name }) => name, maxLength: 2 });
  const cart = { status: maybe("open", "paid"), note: maybe(null, "gift", "rush") };
  const lineId = oneOf("1", "2", "3");
  const line = { lineId, sku: maybe(...SKUS), size: maybe(null, 1, 2, 3) };
  const lines = distinct("lineId", fc.record({ ...line, extras }));
  const stepOf = (type: string, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
  const save = stepOf("cart.saved", { ...cart, lines: fc.option(lines, { nil: undefined }) });
  const step = fc.oneof(
    { arbitrary: save, weight: 2 },
    stepOf("cart.changed", cart),
    stepOf("cart.deleted"),
    stepOf("lines.listed", { lines }),
    stepOf("line.saved", { ...line, extras }),
    stepOf("line.changed", line),
    stepOf("line.deleted", { lineId }),
    stepOf("extra.saved", { lineId, ...extra }),
  );
  const snapshot = fc.record({
    store: oneOf("north", "north", "south"),
    items: distinct("sku", fc.record({ sku: oneOf(...SKUS), units: fc.nat(9) }), 1),
  });

  const cases = fc
    .tuple(upTo(4, fc.tuple(save, upTo(12, step)), 1), upTo(3, snapshot))
    .chain(([carts, counts]) => {
      const events = carts.flatMap((steps, n) => historyOf(`k${n}`, steps.flat()));
      const snapshots = counts.map((one, version) => ({ ...one, version }));
      const stock = repeated(snapshots).map((all) =>
        all.map((body) => ({ source: "stock", body })),
      );
      return fc
        .tuple(postsOf("carts", events), postsOf("goods", SKUS.map(goodOf)), stock)
        .chain((posts) => scheduled(posts.flat()))
        .map((posts) => ({ events, snapshots, posts }));
    });

  await fc.assert(
    fc.asyncProperty(cases, fc.boolean(), async ({ events, snapshots, posts }, hasEventIds) => {
      const sources = cartSources({ hasEventIds, maxDeleteShare: 1 });
      const sluice = await startSluice({ sources }, { tables: CART_TABLES });
      await deliver(sluice, posts);
      const newest = new Map(snapshots.map((one) => [one.store, ["stock", one]]));
      await expectEnd(sluice, { ...cartTablesOf(events), stock: stockOf(snapshots) }, [
        ["carts", events],
        ...newest.values(),
      ]);
    }),
    runs(12),
  );
});

// The simulation reaches the next two races seldom or never.

test("a snapshot does not count a row that is written between its read and its deletes", async () => {
  const sluice = await startSluice({ sources: cartSources() }, { tables: CART_TABLES });
  const snapshot = (version, skus) => ({
    store: "north",
    version,
    items: skus.map((sku) => ({ sku, units: 1 })),
  });
  await sluice.ingest("goods", SKUS.map(goodOf));
  await sluice.ingest("stock", snapshot(1, SKUS));

  const commit = holding(deletes("stock"));
  sluice.intercept = commit.intercept;
  const receipt = sluice.ingest("stock", snapshot(2, ["x", "y"]));
  await commit.reached;
  await sluice.ingest("carts", [
    { eventId: "e", type: "stock.counted", store: "north", version: 3, sku: "z", units: 1 },
  ]);
  commit.release();

  expect((await receipt).snapshot).toMatchObject({ status: "done", deleted: 0 });
  expect(await sluice.sql("SELECT * FROM stock")).toHaveLength(3);
});

test("an insert that waited does not undo an add that lands between its read and its commit", async () => {
  const orderRows = target(orders, { key: ["id"] });
  const refundRows = target(refunds, { key: ["id"] });
  const actions = {
    order: orderRows.upsert({ id: "o", customerId: "c", status: "paid" }),
    early: refundRows.insert({ id: "r", orderId: "o", amountMinor: 1 }),
    late: refundRows.insert({ id: "r", orderId: "o", amountMinor: 2 }),
    add: once("more", refundRows.add({ id: "r" }, { amountMinor: 10 })),
  };
  const targets = [orderRows, refundRows];
  const sluice = await startSluice(thingsApp((name) => actions[name], { targets }));
  await sluice.ingest("things", ["early"]);
  await sluice.send("things", ["order", "late"]);
  await sluice.consume();

  const commit = holding(updates("refunds"));
  sluice.intercept = commit.intercept;
  const woken = sluice.consume();
  await commit.reached;
  await sluice.ingest("things", ["add"]);
  commit.release();
  await woken;

  expect(await sluice.sql("SELECT amount_minor FROM refunds")).toEqual([{ amount_minor: 12 }]);
});

/** Sends a cart's events one by one. `order` has the digits of their versions, which count from 1. */
async function sendInOrder(order: string, steps) {
  const events = steps.map((step, at) => ({
    eventId: `e${at}`,
    cartId: "k",
    version: at + 1,
    ...step,
  }));
  const sluice = await startSluice({ sources: cartSources() }, { tables: CART_TABLES });
  for (const version of order) await sluice.ingest("carts", [events[Number(version) - 1]]);
  return {
    sluice,
    expectModel: () => expectEnd(sluice, cartTablesOf(events), [["carts", events]]),
  };
}

test("a late delete of a line clears its older columns, and does not wait for its cart", async () => {
  const { expectModel } = await sendInOrder("132", [
    { type: "cart.saved", lines: [{ lineId: "1", size: 1 }] },
    { type: "line.deleted", lineId: "1" },
    { type: "line.saved", lineId: "1" },
  ]);
  await expectModel();
});

// Once a cart has been deleted, the generated histories write it with each line. This one does not.
test("a line that meets an older delete of its cart is a dead letter, which a retry mends", async () => {
  const { sluice, expectModel } = await sendInOrder("423", [
    { type: "cart.saved" },
    { type: "cart.deleted" },
    { type: "cart.saved" },
    { type: "line.saved", lineId: "1" },
  ]);
  expect((await replay(sluice, { mode: "retry" })).outcomes.applied).toBe(1);
  await expectModel();
});
