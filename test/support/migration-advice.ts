/** Edits a migration as its refusal says to. */
export function followAdvice(migration: string, refusal: string): string {
  const [, drop, before] = /just before (.*), add:\n((?: {2}.*\n)+)/.exec(refusal);
  const [, rename, after] = /just after (.*), add:\n((?: {2}.*\n)+)/.exec(refusal);
  return migration.replace(drop, before + drop).replace(`${rename};`, `${rename};\n${after}`);
}
