import { demand } from "../base/errors.ts";
import type { Source } from "./source.ts";
import { isSpread } from "./source.ts";

/** Status and lists ask each database in one invocation, which may make 1,000 calls. */
const MAX_DATABASES = 50;

export interface DatabaseOptions {
  /** Binding names in wrangler.toml. Ids hold a position in this list, so only ever add to its end. */
  bindings: readonly string[];
  /** The binding in which a source without tenants lives. Default: the first. */
  sources?: Readonly<Record<string, string>>;
  /** The binding in which a tenant lives. Default: the one of `spreadOver` with the fewest tenants. */
  tenants?(tenant: string): string | undefined;
  /** The bindings that take new tenants. Default: all. */
  spreadOver?: readonly string[];
}

export type DatabaseSettings = Required<DatabaseOptions>;

/** `first` is `bindings.database`, which is the only database unless there are options. */
export function resolveDatabases(
  options: DatabaseOptions | undefined,
  first: string,
  sources: ReadonlyMap<string, Source>,
): DatabaseSettings {
  const {
    bindings = [first],
    sources: placed = {},
    tenants = () => undefined,
    spreadOver = bindings,
  } = options ?? {};
  demand(
    Array.isArray(bindings) && bindings[0] === first,
    `\`databases.bindings\` must be a list that starts with ${first}, which is \`bindings.database\`.`,
  );
  demand(
    bindings.length <= MAX_DATABASES && new Set(bindings).size === bindings.length,
    `\`databases.bindings\` takes up to ${MAX_DATABASES} names, each once.`,
  );
  demand(spreadOver.length > 0, "`databases.spreadOver` needs at least one binding.");
  demand(
    typeof tenants === "function",
    "`databases.tenants` is a function: tenant in, binding out.",
  );
  for (const binding of [...spreadOver, ...Object.values(placed)]) {
    demand(bindings.includes(binding), `Add ${binding} to \`databases.bindings\`.`);
  }
  for (const name of Object.keys(placed)) {
    const source = sources.get(name);
    demand(source, `\`databases.sources\` has "${name}", which is not in \`sources\`.`);
    demand(
      source && !isSpread(source),
      `Drop "${name}" from \`databases.sources\`: its requests live with their tenant or their call.`,
    );
  }
  return { bindings, sources: placed, tenants, spreadOver };
}
