import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { accounting } from "../../src/app/destinations.ts";
import { purchaseEvents } from "../../src/app/purchases.ts";
import { hourlyAnalysis } from "../../src/app/readings.ts";
import {
  bearer,
  destination,
  once,
  replySource,
  source,
  target,
  type WorkerOptions,
} from "../../src/sluice.ts";
import { CART_TABLES, cartSources } from "../support/cart-app.ts";
import { MINUTE } from "./clock.ts";
import { WALLET_LIMIT } from "./model.ts";
import { MAIL, mail, PEOPLE_SOURCES, PEOPLE_TABLES, peopleSources } from "./people-app.ts";
import { BILLER, biller, FEE_TABLE, FEES, fees } from "./tenant-app.ts";

/** Short enough for a wait to run out in a storm. */
export const WAIT_MS = 5 * MINUTE;

/** Those of cart-app.ts. Operators discard nothing of theirs before the checks. */
export const RELATED_SOURCES = ["goods", "carts", "stock"] as const;

/** It takes the bank's replies. Operators discard nothing of it either. */
export const REPLY_SOURCE = "bookings";

export const SOURCES = [
  "readings",
  "purchases",
  "credits",
  "shop",
  ...RELATED_SOURCES,
  REPLY_SOURCE,
  ...PEOPLE_SOURCES,
] as const;

export const DESTINATIONS = ["accounting", "bank", MAIL] as const;

/** The sources live in the second, where ids, messages and the bucket's keys all have a number. */
export const TWO_DATABASES = {
  bindings: { database: "DB_2" },
  databases: {
    bindings: ["DB_2", "DB"],
    sources: Object.fromEntries(
      SOURCES.filter((name) => name !== REPLY_SOURCE).map((name) => [name, "DB"]),
    ),
  },
};

export const APP_TABLES = [
  `CREATE TABLE wallets (
     id TEXT PRIMARY KEY,
     balance INTEGER NOT NULL CHECK (balance BETWEEN 0 AND ${WALLET_LIMIT})
   )`,
  "CREATE TABLE baskets (id TEXT PRIMARY KEY, note TEXT NOT NULL, stamp TEXT)",
  `CREATE TABLE lines (
     id TEXT PRIMARY KEY,
     order_id TEXT NOT NULL REFERENCES baskets (id),
     quantity INTEGER NOT NULL CHECK (quantity > 0),
     stamp TEXT
   )`,
  "CREATE TABLE bookings (id TEXT PRIMARY KEY, answers INTEGER NOT NULL)",
  ...CART_TABLES,
  ...PEOPLE_TABLES,
  FEE_TABLE,
];

export const APP_SECRETS = {
  ACCOUNTING_URL: "https://accounting.test/",
  BANK_URL: "https://bank.test/",
  BILLER_URL: "https://biller.test/",
  MAIL_URL: "https://mail.test/",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the simulation")}`,
};

const wallets = target(
  sqliteTable("wallets", { id: text("id").primaryKey(), balance: integer("balance").notNull() }),
  { key: ["id"] },
);

const orders = target(
  sqliteTable("baskets", {
    id: text("id").primaryKey(),
    note: text("note").notNull(),
    stamp: text("stamp"),
  }),
  { key: ["id"] },
);

const lines = target(
  sqliteTable("lines", {
    id: text("id").primaryKey(),
    orderId: text("order_id").notNull(),
    quantity: integer("quantity").notNull(),
    stamp: text("stamp"),
  }),
  { key: ["id"] },
);

const bookingRows = target(
  sqliteTable("bookings", { id: text("id").primaryKey(), answers: integer("answers").notNull() }),
  { key: ["id"] },
);

/** Each answer has a number of its own. The sum is that of one answer only if one alone took effect. */
const bookings = replySource({
  schema: z.object({ call: z.object({ key: z.string() }), body: z.object({ answer: z.int() }) }),
  targets: [bookingRows],
  handle: ({ call, body }) => [bookingRows.add({ id: call.key }, { answers: body.answer })],
});

const bank = destination({ url: "BANK_URL", unsigned: true, replies: bookings });

/** Plain records of parents and children. Only the database knows their constraints. */
const shop = source({
  auth: bearer("INGEST_TOKEN"),
  schema: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("order"), id: z.string(), note: z.string() }),
    z.object({ kind: z.literal("line"), id: z.string(), orderId: z.string(), quantity: z.int() }),
  ]),
  targets: [orders, lines],
  handle: ({ kind, ...row }) => [(kind === "order" ? orders : lines).upsert(row)],
});

/** An `add` moves no stamp, so nothing but the ledger keeps a credit from counting twice. */
function credits(hasBug: boolean) {
  return source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({
      eventId: z.string(),
      kind: z.enum(["plain", "reported", "refund", "coupon"]),
      wallet: z.string(),
      amount: z.int(),
    }),
    event: { id: "eventId" },
    targets: [wallets],
    handle({ eventId, kind, wallet, amount }) {
      if (kind === "refund" && hasBug) throw new Error("Refunds are not handled yet.");
      const add = wallets.add({ id: wallet }, { balance: amount });
      if (kind === "coupon") return [once(["coupon", wallet, amount], [add])];
      if (kind !== "reported") return [add];
      return [add, bank.send({ eventId, wallet, amount }, { orderKey: wallet })];
    },
  });
}

/** Two of the example app's sources, the two shops, people, and credits, which have a bug until a deploy. */
export function appOf(settings: Partial<WorkerOptions>, { hasBug }): WorkerOptions {
  const { goods, carts, stock } = cartSources();
  return {
    sources: {
      readings: hourlyAnalysis,
      purchases: { ...purchaseEvents, waitMs: WAIT_MS },
      credits: credits(hasBug),
      shop,
      goods,
      carts: { ...carts, waitMs: WAIT_MS },
      stock,
      bookings,
      ...peopleSources(WAIT_MS),
      ...(settings.databases && { [FEES]: fees }),
    },
    destinations: { accounting, bank, mail, [BILLER]: biller },
    ...settings,
  };
}
