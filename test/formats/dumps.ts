export const dumps = import.meta.glob("./*.json", { eager: true, import: "default" });

export const migrations = Object.entries(
  import.meta.glob("../../drizzle/*/*.sql", { eager: true, query: "?raw", import: "default" }),
).map(([path, text]) => ({ file: path.replace("../../", ""), text }));

/** The statements of the migrations that have come since a dump was made. */
export function migrationsSince(dump): string[] {
  return migrations
    .filter(({ file }) => !(file in dump.migrations))
    .flatMap(({ text }) => text.split("--> statement-breakpoint"));
}
