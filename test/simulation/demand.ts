export function demand(holds: boolean, complaint: string): void {
  if (!holds) throw new Error(complaint);
}

export function demandEqual(what: string, actual: unknown, expected: unknown): void {
  const [found, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  demand(found === wanted, `${what}:\n  found    ${found}\n  expected ${wanted}`);
}

export function inAnyOrder(rows: readonly unknown[]): unknown[] {
  return rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
}
