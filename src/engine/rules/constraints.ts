import type { TargetTable } from "../../define/target-table.ts";

/** The constraints of a user's table, as the database has them. Drizzle need not know them. */
export interface TableRules {
  name: string;
  columns: { name: string; type: string; hasDefault: boolean; isNotNull: boolean }[];
  checks: Check[];
  foreignKeys: ForeignKey[];
  /** The columns of each unique index. One that is partial or on an expression is not `isPlain`. */
  uniqueIndexes: { columns: string[]; isPlain: boolean }[];
  hasTrigger: boolean;
  /** It has a trigger, a generated column or a collation, whose effects only a write can show. */
  isOpaque: boolean;
}

/** The rules that have been read in a turn, by lower-case table name. */
export type KnownRules = Map<string, TableRules>;

export interface Check {
  /** What SQLite calls it in an error: its name, or else its expression. */
  label: string;
  expression: string;
  columns: string[];
}

export interface ForeignKey {
  columns: string[];
  parent: string;
  parentColumns: string[];
}

/** A comment, a quoted name or text, a word, or any other character. */
const TOKEN = /--.*|\/\*[\s\S]*?\*\/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|[\w$]+|\S/g;

/** The CHECKs of a CREATE TABLE statement. SQLite has no pragma that lists them. */
export function checksOf(definition: string, columns: readonly string[]): Check[] {
  const tokens = [...definition.matchAll(TOKEN)].filter(([text]) => !/^(?:--|\/\*)/.test(text));
  const wordAt = (position: number): string => tokens[position]?.[0].toLowerCase() ?? "";
  return tokens.flatMap((_, start) => {
    if (wordAt(start) !== "check" || wordAt(start + 1) !== "(") return [];
    let end = start + 1;
    for (let depth = 1; depth > 0 && end < tokens.length; ) {
      end += 1;
      depth += Number(wordAt(end) === "(") - Number(wordAt(end) === ")");
    }
    const expression = definition.slice((tokens[start + 1]?.index ?? 0) + 1, tokens[end]?.index);
    const names = tokens.slice(start + 2, end).map(([text]) => unquoted(text).toLowerCase());
    const name = wordAt(start - 2) === "constraint" ? tokens[start - 1]?.[0] : undefined;
    return {
      label: name === undefined ? expression.trim() : unquoted(name),
      expression: expression.trim(),
      columns: columns.filter((column) => names.includes(column.toLowerCase())),
    };
  });
}

function unquoted(name: string): string {
  return /^["`[]/.test(name) ? name.slice(1, -1).replaceAll('""', '"') : name;
}

/**
 * Whether a query can tell what a CHECK would say of a write through this target. Its columns must
 * be the target's own, with the database's types, and get no value but the write's.
 */
export function canEvaluate(check: Check, rules: TableRules, table: TargetTable): boolean {
  const known = [...table.key, ...table.columns.values()];
  const isPlain = (name: string): boolean => {
    const { definition, affinity, isInteger, isReal } =
      known.find((own) => isSameName(own.name, name)) ?? {};
    const { type = "" } = rules.columns.find((column) => column.name === name) ?? {};
    if (!definition || definition.onUpdateFn || definition.columnType === "SQLiteCustomColumn")
      return false;
    return (
      isSameName(definition.getSQLType(), type) &&
      Boolean(affinity === "text" || isInteger || isReal)
    );
  };
  const namesOthers = /\b(?:rowid|_rowid_|oid|main)\b/i.test(check.expression);
  return (
    !rules.isOpaque && !namesOthers && check.columns.length > 0 && check.columns.every(isPlain)
  );
}

/** SQLite's names ignore case. */
export function isSameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
