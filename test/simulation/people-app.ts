/** The sources whose items have subjects. Every personal field holds its subject's name. */
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { bearer, destination, source, target } from "../../src/sluice.ts";
import { HOUR } from "./clock.ts";

/** They have a model of their own. Operators discard nothing of theirs before the checks. */
export const PEOPLE_SOURCES = ["patrons", "dues"] as const;

export const MAIL = "mail";

/** An erase rule holds for every target on a table of its name, so no other test may use these names. */
export const PEOPLE_TABLES = [
  "CREATE TABLE patrons (person TEXT PRIMARY KEY, name TEXT NOT NULL, stamp TEXT)",
  "CREATE TABLE dues (id TEXT PRIMARY KEY, person TEXT, name TEXT, payer TEXT, stamp TEXT)",
  "CREATE TABLE effects (id TEXT PRIMARY KEY, times INTEGER NOT NULL)",
];

const memberRows = target(
  sqliteTable("patrons", {
    person: text("person").primaryKey(),
    name: text("name").notNull(),
    stamp: text("stamp"),
  }),
  { key: ["person"], subject: "person", erase: "row" },
);

const invoiceRows = target(
  sqliteTable("dues", {
    id: text("id").primaryKey(),
    person: text("person"),
    name: text("name"),
    payer: text("payer"),
    stamp: text("stamp"),
  }),
  { key: ["id"], merge: "columns", subject: "person", erase: ["name", "payer"] },
);

/** How often each event took effect. Nothing of it is personal. */
const effectRows = target(
  sqliteTable("effects", { id: text("id").primaryKey(), times: integer("times").notNull() }),
  { key: ["id"] },
);

export const mail = destination({ url: "MAIL_URL", unsigned: true });

export function peopleSources(waitMs: number) {
  const personal = z.object({ person: z.string(), name: z.string() });
  const patrons = source({
    auth: bearer("INGEST_TOKEN"),
    schema: personal,
    subject: "person",
    targets: [memberRows],
    handle: (member) => [memberRows.upsert(member)],
  });
  const dues = source({
    auth: bearer("INGEST_TOKEN"),
    schema: personal.extend({
      eventId: z.string(),
      type: z.enum(["issued", "mailed", "paid", "garbled"]),
      invoice: z.string(),
    }),
    event: { id: "eventId", entity: "name" },
    subject: "person",
    waitHours: waitMs / HOUR,
    targets: [invoiceRows, effectRows],
    handle({ eventId, type, invoice: id, person, name }) {
      if (type === "garbled") throw new Error(`Nobody is called ${name}.`);
      const effect = effectRows.add({ id: eventId }, { times: 1 });
      if (type === "paid") return [invoiceRows.update({ id, payer: name }), effect];
      const call = mail.send({ eventId, name }, { path: [name], orderKey: person });
      return [invoiceRows.upsert({ id, person, name }), effect, type === "mailed" && call];
    },
  });
  return { patrons, dues };
}
