import { globSync, readFileSync, statSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import type { Migration } from "./cascades/refuse.ts";

/** The settings of a D1 binding that say where a history is. */
interface History {
  migrations_dir?: string;
  migrations_pattern?: string;
  migrations_table?: string;
}

/** A history's files, named and ordered as wrangler does when it applies them. */
export function readMigrations(root: string, history: History): Migration[] {
  const folder = resolve(root, history.migrations_dir ?? "migrations");
  const pattern = history.migrations_pattern;
  const cwd = pattern ? root : folder;
  return globSync(pattern ?? "{.,}*.sql", { cwd })
    .map((file) => resolve(cwd, file))
    .filter((path) => statSync(path).isFile())
    .map((path) => ({
      history: history.migrations_table ?? "d1_migrations",
      name: relative(folder, path).replaceAll(sep, "/"),
      sql: readFileSync(path, "utf8"),
    }))
    .sort((a, b) => comparePaths(a.name.split("/"), b.name.split("/")));
}

/** Each segment by its leading number, and then as text. Those with no number come last. */
function comparePaths([a, ...restA]: string[], [b, ...restB]: string[]): number {
  if (a === undefined || b === undefined) return a === b ? 0 : a === undefined ? -1 : 1;
  if (a === b) return comparePaths(restA, restB);
  return numberOf(a) - numberOf(b) || (a < b ? -1 : 1);
}

function numberOf(segment: string): number {
  const number = Number.parseInt(segment, 10);
  return Number.isNaN(number) ? Number.MAX_VALUE : number;
}
