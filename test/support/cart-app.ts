/** A shop that uses every kind of related row. cart-model.ts says what must come of it. */
import { foreignKey, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { bearer, lookup, source, target } from "../../src/sluice.ts";

export const CART_TABLES = [
  "CREATE TABLE goods (id TEXT PRIMARY KEY, sku TEXT NOT NULL UNIQUE, stamp TEXT)",
  "CREATE TABLE carts (id TEXT PRIMARY KEY, status TEXT, note TEXT, stamp TEXT)",
  `CREATE TABLE cart_lines (
     cartId TEXT NOT NULL REFERENCES carts ON DELETE CASCADE,
     lineId TEXT NOT NULL, goodId TEXT, size INTEGER, stamp TEXT,
     PRIMARY KEY (cartId, lineId)
   )`,
  `CREATE TABLE extras (
     cartId TEXT NOT NULL, lineId TEXT NOT NULL, name TEXT NOT NULL, price INTEGER, stamp TEXT,
     PRIMARY KEY (cartId, lineId, name),
     FOREIGN KEY (cartId, lineId) REFERENCES cart_lines ON DELETE CASCADE
   )`,
  `CREATE TABLE stock (
     store TEXT NOT NULL, goodId TEXT NOT NULL, units INTEGER, stamp TEXT,
     PRIMARY KEY (store, goodId)
   )`,
];

const goods = sqliteTable("goods", {
  id: text().primaryKey(),
  sku: text().notNull().unique(),
  stamp: text(),
});
const carts = sqliteTable("carts", {
  id: text().primaryKey(),
  status: text(),
  note: text(),
  stamp: text(),
});
const lines = sqliteTable(
  "cart_lines",
  {
    cartId: text()
      .notNull()
      .references(() => carts.id, { onDelete: "cascade" }),
    lineId: text().notNull(),
    goodId: text(),
    size: integer(),
    stamp: text(),
  },
  ({ cartId, lineId }) => [primaryKey({ columns: [cartId, lineId] })],
);
const extras = sqliteTable(
  "extras",
  {
    cartId: text().notNull(),
    lineId: text().notNull(),
    name: text().notNull(),
    price: integer(),
    stamp: text(),
  },
  ({ cartId, lineId, name }) => [
    primaryKey({ columns: [cartId, lineId, name] }),
    foreignKey({
      columns: [cartId, lineId],
      foreignColumns: [lines.cartId, lines.lineId],
    }).onDelete("cascade"),
  ],
);
const stock = sqliteTable(
  "stock",
  { store: text().notNull(), goodId: text().notNull(), units: integer(), stamp: text() },
  ({ store, goodId }) => [primaryKey({ columns: [store, goodId] })],
);

const merged = { version: "integer", merge: "columns" } as const;
const goodRows = target(goods, { key: ["id"] });
const cartRows = target(carts, { key: ["id"], ...merged });
const lineRows = target(lines, { key: ["cartId", "lineId"], scope: ["cartId"], ...merged });
const extraRows = target(extras, {
  key: ["cartId", "lineId", "name"],
  scope: ["cartId", "lineId"],
  version: "integer",
});
const stockRows = target(stock, { key: ["store", "goodId"], scope: ["store"], version: "integer" });

const goodOf = (sku?: string) => sku && lookup(goods, { sku }, "id");

function handleCartEvent(event) {
  const { cartId, lineId } = event;
  const at = { version: event.version };
  const cart = { id: cartId, status: event.status, note: event.note };
  const lineOf = ({ lineId, sku, size }) => ({ cartId, lineId, goodId: goodOf(sku), size });
  const extrasOf = ({ lineId, extras }) =>
    extras && extraRows.replace({ cartId, lineId }, extras, at);
  const withCart = event.writesParents && cartRows.upsert({ id: cartId }, at);

  switch (event.type) {
    case "cart.saved":
      return [
        cartRows.upsert(cart, at),
        event.lines && lineRows.replace({ cartId }, event.lines.map(lineOf), at),
        ...(event.lines ?? []).map(extrasOf),
      ];
    case "cart.changed":
      return [cartRows.update(cart, at)];
    case "cart.deleted":
      return [lineRows.replace({ cartId }, [], at), cartRows.remove({ id: cartId }, at)];
    case "lines.listed":
      return [
        lineRows.replace({ cartId }, event.lines.map(lineOf), at),
        ...event.lines.map(extrasOf),
        withCart,
      ];
    case "line.saved":
      return [extrasOf(event), lineRows.upsert(lineOf(event), at), withCart];
    case "line.changed":
      return [withCart, lineRows.update(lineOf(event), at)];
    case "line.deleted":
      return [extrasOf({ lineId, extras: [] }), lineRows.remove({ cartId, lineId }, at)];
    case "extra.saved":
      return [
        withCart,
        event.writesParents && lineRows.upsert({ cartId, lineId }, at),
        extraRows.upsert({ cartId, lineId, name: event.name, price: event.price }, at),
      ];
    case "stock.counted":
      return [
        stockRows.upsert({ store: event.store, goodId: goodOf(event.sku), units: event.units }, at),
      ];
  }
}

/** Without `hasEventIds`, a repeated event runs again, and only stamps keep it harmless. */
export function cartSources({ hasEventIds = true, maxDeleteShare = 0.5 } = {}) {
  const common = { auth: bearer("INGEST_TOKEN"), schema: z.any() };
  return {
    goods: source({ ...common, targets: [goodRows], handle: (good) => goodRows.upsert(good) }),
    carts: source({
      ...common,
      event: hasEventIds ? { id: "eventId" } : undefined,
      targets: [cartRows, lineRows, extraRows, stockRows],
      handle: handleCartEvent,
    }),
    stock: source({
      ...common,
      items: "items",
      snapshot: {
        of: stockRows,
        scope: { store: { envelope: "store" } },
        version: { envelope: "version" },
        maxDeleteShare,
      },
      targets: [stockRows],
      handle: ({ sku, units }, { envelope: { store, version } }) =>
        stockRows.upsert({ store, goodId: goodOf(sku), units }, { version }),
    }),
  };
}
