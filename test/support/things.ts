import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { bearer, source } from "../../src/sluice.ts";
import { startSluice } from "./harness.ts";

/** A small table for tests that bring their own handler. */
export const things = sqliteTable("things", {
  k: text("k").primaryKey(),
  a: integer("a"),
  b: integer("b"),
  stamp: text("stamp"),
});

const THINGS =
  "CREATE TABLE things (k text PRIMARY KEY, a integer CHECK (a >= 0), b integer, stamp text)";

/**
 * An app with one source, `things`, that takes any item.
 * Test files share an isolate, so a test of doctor, trace or drill must list its `targets`.
 */
export function thingsApp(handle, sourceOptions = {}, workerOptions = {}) {
  const options = { auth: bearer("INGEST_TOKEN"), schema: z.any(), handle, ...sourceOptions };
  return { sources: { things: source(options) }, ...workerOptions };
}

export function startThings(app, tables = []) {
  return startSluice(app, { tables: [THINGS, ...tables] });
}
