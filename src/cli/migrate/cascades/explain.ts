import type { Cascade } from "./rehearsal.ts";
import { quoted } from "./schema-copy.ts";

/** What a drop would do to other tables, and the SQL that makes it safe. */
export function explainCascade(cascade: Cascade): string {
  const { migration, dropped, damage, rebuilt } = cascade;
  const effects = damage.map(({ name, key }) => {
    const columns = key.columns.map((column) => `${name}.${column}`).join(", ");
    const effect =
      key.onDelete === "CASCADE" ? `delete rows of ${name}` : `overwrite values of ${columns}`;
    return `  ${effect} (ON DELETE ${key.onDelete} from ${key.parent})`;
  });
  return [
    `${migration} drops ${dropped}${rebuilt ? " to rebuild it" : ""}, which would:`,
    ...effects,
    "",
    ...(rebuilt ? setRowsAside(cascade, rebuilt) : removeKeysFirst(cascade)),
  ].join("\n");
}

/** Every copy is made before the first delete, which cascades too. */
function setRowsAside(
  { dependents, statement }: Cascade,
  rebuilt: NonNullable<Cascade["rebuilt"]>,
): string[] {
  const tables = dependents.map(({ name, columns }, index) => ({
    before: quoted(name),
    after: quoted(rebuilt.names[index] ?? name),
    copy: quoted(`__kept_${name}`),
    list: columns.map(quoted).join(", "),
  }));
  return [
    "To keep those rows, set them aside during the rebuild. In that file,",
    `just before ${oneLine(statement)}, add:`,
    "  PRAGMA defer_foreign_keys = ON;",
    ...tables.map(({ before, copy }) => `  CREATE TABLE ${copy} AS SELECT * FROM ${before};`),
    ...tables.map(({ before }) => `  DELETE FROM ${before};`),
    `and just after ${oneLine(rebuilt.statement)}, add:`,
    ...tables.map(
      ({ after, copy, list }) => `  INSERT INTO ${after} (${list}) SELECT ${list} FROM ${copy};`,
    ),
    ...tables.map(({ copy }) => `  DROP TABLE ${copy};`),
    "These statements fire any triggers on those tables: drop them first, and create them after.",
  ];
}

function removeKeysFirst({ dropped }: Cascade): string[] {
  return [
    `To keep those rows, first remove the foreign keys to ${dropped}, in an earlier migration.`,
    `If you mean this to happen, add DELETE FROM ${quoted(dropped)}; just before the drop.`,
  ];
}

function oneLine(statement: string): string {
  return statement.replace(/\s+/g, " ");
}
