/**
 * What a D1, queue or bucket call does, so that a test can pick one without knowing how its SQL is worded.
 * Only this module looks at SQL.
 */

export interface StatementEffect {
  /** How it writes. An upsert is an insert. */
  verb: "select" | "insert" | "update" | "delete";
  /** The table that it writes. */
  table?: string;
}

export interface Call {
  /** The queue's name. A D1 call has none. */
  queue?: string;
  /** The method of a call to the bucket, with its first key or its prefix. */
  bucket?: { method: string; key: string };
  /** The binding of a D1 call. */
  database?: string;
  /** Those of a D1 call, in order. */
  statements: StatementEffect[];
}

export type CallMatcher = (call: Call) => boolean;

const hasStatement =
  (matches: (statement: StatementEffect) => boolean): CallMatcher =>
  ({ statements }) =>
    statements.some(matches);

const does = (verb: StatementEffect["verb"]) => (table: string) =>
  hasStatement((statement) => statement.verb === verb && statement.table === table);

export const inserts = does("insert");
export const updates = does("update");
export const deletes = does("delete");
export const writes = (name: string) => hasStatement(({ table }) => table === name);
export const writesUserTable = hasStatement(({ table }) => !!table && !table.startsWith("sluice_"));
export const usesDatabase: CallMatcher = ({ queue, bucket }) => !queue && !bucket;
export const usesBucket =
  (method?: string, keyPart = ""): CallMatcher =>
  ({ bucket }) =>
    !!bucket && (method ?? bucket.method) === bucket.method && bucket.key.includes(keyPart);
export const usesQueue =
  (name: string): CallMatcher =>
  ({ queue }) =>
    queue === name;

/** Such as "d1: select, insert sluice_events, update wallets". */
export function nameOf({ queue, bucket, statements }: Call): string {
  if (bucket) return `bucket: ${bucket.method} ${bucket.key.split("/")[1]}`;
  if (queue) return `queue: ${queue}`;
  const names = statements.map(({ verb, table }) => (table ? `${verb} ${table}` : verb));
  return `d1: ${[...new Set(names)].join(", ")}`;
}

const COMMENTS_AND_STRINGS = /("[^"]*")|'[^']*'|--.*|\/\*[\s\S]*?\*\//g;

/** SQLite's grammar allows one write in a statement. Only a WITH clause, which reads, precedes it. */
const WRITE =
  /"[^"]*"|\b(?:(insert|replace)(?:\s+or\s+\w+)?\s+into|(update)(?:\s+or\s+\w+)?|(delete)\s+from)\b\s*(?:"([^"]+)"|(\w+))/gi;

/**
 * Asking SQLite would add a call before each call, and change the interleavings under test.
 * calls.test.ts checks these answers against SQLite's own.
 */
export function effectOf(sql: string): StatementEffect {
  for (const match of sql.replace(COMMENTS_AND_STRINGS, "$1 ").matchAll(WRITE)) {
    const [, insert, update, remove, quoted, bare] = match;
    if (insert) return { verb: "insert", table: quoted ?? bare };
    if (update) return { verb: "update", table: quoted ?? bare };
    if (remove) return { verb: "delete", table: quoted ?? bare };
  }
  return { verb: "select" };
}
