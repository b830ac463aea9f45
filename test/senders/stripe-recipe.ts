import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { id, once, source, stripe, target } from "../../src/sluice.ts";

export const invoices = sqliteTable("invoices", {
  id: text("id").primaryKey(),
  status: text("status").notNull(),
  amountPaid: integer("amount_paid").notNull(),
  stamp: text("stamp"),
});

export const payments = sqliteTable("payments", {
  invoiceId: text("invoice_id").primaryKey(),
  amount: integer("amount").notNull(),
});

// An invoice only moves forward through these, so the later status wins within one second.
const STATUSES = ["draft", "open", "uncollectible", "paid", "void"] as const;

const invoiceRows = target(invoices, { key: ["id"], version: ["integer", "integer"] });
const paymentRows = target(payments, { key: ["invoiceId"] });

export const stripeInvoices = source({
  auth: stripe("STRIPE_WEBHOOK_SECRET"),
  event: {
    types: [
      "invoice.created",
      "invoice.finalized",
      "invoice.marked_uncollectible",
      "invoice.paid",
      "invoice.voided",
    ],
  },
  // Oldest first. The fields below are the same in each, so none needs a step in `lift`.
  schemaVersion: {
    from: "api_version",
    versions: ["2024-09-30.acacia", "2025-03-31.basil", "2025-09-30.clover"],
  },
  schema: z.object({
    created: z.int(),
    data: z.object({
      object: z.object({ id: id(), status: z.enum(STATUSES), amount_paid: z.int() }),
    }),
  }),
  handle: ({ created, data: { object: invoice } }) => [
    invoiceRows.upsert(
      { id: invoice.id, status: invoice.status, amountPaid: invoice.amount_paid },
      { version: [created, STATUSES.indexOf(invoice.status)] },
    ),
    // Stripe can report one payment under two event ids.
    invoice.status === "paid" &&
      once(
        ["invoice paid", invoice.id],
        [paymentRows.insert({ invoiceId: invoice.id, amount: invoice.amount_paid })],
      ),
  ],
});
