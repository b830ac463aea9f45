import { primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

// After a change here, `npm run generate` writes the migration.
export const readings = sqliteTable(
  "readings",
  {
    deviceId: text("device_id").notNull(),
    at: text("at").notNull(),
    value: real("value").notNull(),
    // Sluice notes here which write a row came from, so that an older one cannot replace it.
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.deviceId, table.at] })],
);
