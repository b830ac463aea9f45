/**
 * Each mutant is Sluice with one safeguard cut out of its bundle. A simulation that still passes
 * proves nothing about that safeguard.
 */
export const MUTANTS: Record<string, [pattern: RegExp, replacement: string][]> = {
  "stamp-guard": [
    [/if \(stamp\d* < newest\d*\)/g, "if (false)"],
    [/(coalesce\(.*, ''\) <= )/g, "true OR $1"],
  ],
  "ledger-guard": [[/INSERT (INTO sluice_(events|business_keys))/g, "INSERT OR IGNORE $1"]],
  "progress-guard": [[/WHERE revision IS NOT value ->> 1/g, "WHERE false"]],
  "row-guard": [[/(\(SELECT coalesce\(group_concat\()/g, "false AND $1"]],
  sweep: [[/(async function sweepRequests\(\w+\) \{)/g, "$1 return {};"]],
  "leader-takeover": [[/if \(this.#leader === leader\d* && !member\d*.done\)/g, "if (false)"]],
};

export function mutate(bundle: string, name: string): string {
  return MUTANTS[name].reduce((script, [pattern, replacement]) => {
    const mutated = script.replace(pattern, replacement);
    if (mutated === script) throw new Error(`The mutant ${name} no longer finds ${pattern}.`);
    return mutated;
  }, bundle);
}
