/**
 * What the example app's tables must hold after some purchase events, in any order and with any
 * repeats. It shares no code with Sluice. A history starts with "created" and may end in "deleted".
 */
export function expectedTables(events) {
  const tables = { purchases: [], entries: [], balances: [] };
  const points = new Map();
  for (const [id, history] of Map.groupBy(events, ({ purchaseId }) => purchaseId)) {
    const last = history.reduce((a, b) => (b.sequence > a.sequence ? b : a));
    if (last.type !== "purchase.deleted") {
      const { customerId, amountMinor, status = "new" } = last;
      tables.purchases.push({ id, customerId, status, amountMinor });
    }
    const paid = history.find(({ status }) => status === "paid");
    if (!paid) continue;
    tables.entries.push({ id, amountMinor: paid.amountMinor });
    const earned = Math.floor(paid.amountMinor / 100);
    points.set(paid.customerId, (points.get(paid.customerId) ?? 0) + earned);
  }
  tables.balances = [...points].map(([id, points]) => ({ id, points }));
  for (const rows of Object.values(tables)) rows.sort((a, b) => (a.id < b.id ? -1 : 1));
  return tables;
}

export async function actualTables(sluice) {
  return {
    purchases: await sluice.sql(
      `SELECT id, customer_id customerId, status, amount_minor amountMinor
       FROM purchases ORDER BY 1`,
    ),
    entries: await sluice.sql(
      "SELECT purchase_id id, amount_minor amountMinor FROM accounting_entries ORDER BY 1",
    ),
    balances: await sluice.sql("SELECT customer_id id, points FROM bonus_balances ORDER BY 1"),
  };
}

/** The sum of a receipt's outcomes, which must be what it received. */
export function accountedFor({ counts: { received: _, ...outcomes } }) {
  return Object.values(outcomes).reduce((sum, count) => sum + count, 0);
}
