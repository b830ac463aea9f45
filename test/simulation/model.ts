/** What must come of some requests, worked out from their items alone. It imports nothing of src/. */
import { expectedTables } from "../support/purchase-model.ts";

/** Whether an item must end as rejected, even after the handler's bug is fixed. */
export function isBad(item): boolean {
  return ["invalid", "constraint"].includes(rejectionOf(item));
}

/** The one code with which an item may be rejected on the way, if there is any. */
export function rejectionOf({ value, amount, kind, type }): string | undefined {
  if (typeof value === "string") return "invalid";
  if (amount < 0) return "constraint";
  if (kind === "refund") return "handler_error";
  if (type === "purchase.status_changed") return "wait_expired";
}

/** `requests` are in the order of receipt. */
export function modelOf(requests: readonly { source: string; items: object[] }[]) {
  const goodItems = (name: string) =>
    requests
      .flatMap(({ source, items }) => (source === name ? items : []))
      .filter((i) => !isBad(i));

  const readings = lastOfEach(goodItems("readings"), ({ deviceId, at }) => `${deviceId} ${at}`);
  const purchaseEvents = lastOfEach(goodItems("purchases"), ({ eventId }) => eventId);
  const credits = lastOfEach(goodItems("credits"), ({ kind, eventId, wallet, amount }) =>
    kind === "coupon" ? `${wallet} ${amount}` : eventId,
  );
  const purchaseTables = expectedTables(purchaseEvents);

  return {
    tables: {
      ...purchaseTables,
      readings: readings.map(({ deviceId, at, value, label = null }) => ({
        deviceId,
        at,
        value,
        label,
      })),
      wallets: [...Map.groupBy(credits, ({ wallet }) => wallet)].map(([id, ofWallet]) => ({
        id,
        balance: ofWallet.reduce((sum, { amount }) => sum + amount, 0),
      })),
    },
    /** The bodies that the destination is owed, each under a key of its own. */
    calls: [
      ...purchaseTables.entries.map(({ id, amountMinor }) => ({ purchaseId: id, amountMinor })),
      ...credits.flatMap(({ kind, eventId, amount }) =>
        kind === "reported" ? { eventId, amount } : [],
      ),
    ],
    /** The items that are neither rejected nor a duplicate. */
    firstCopies: { purchases: purchaseEvents.length, credits: credits.length },
  };
}

function lastOfEach(items, keyOf) {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}
