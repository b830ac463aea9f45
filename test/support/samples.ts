/** Items for the example app. */

const FIRST_READING = Date.parse("2026-03-01T00:00:00Z");

export function reading(minute = 0, fields = {}) {
  const at = new Date(FIRST_READING + minute * 60_000).toISOString();
  return { deviceId: "pump-1", at, value: minute, ...fields };
}

export function readings(count: number, fields = {}) {
  return Array.from({ length: count }, (_, minute) => reading(minute, fields));
}

function purchaseEvent(type, purchaseId, sequence, fields) {
  const eventId = `${purchaseId}-${sequence}`;
  return { eventId, type, schemaVersion: 2, purchaseId, sequence, ...fields };
}

const DETAILS = { customerId: "c1", amountMinor: 2550 };

export function created(purchaseId, fields = {}) {
  return purchaseEvent("purchase.created", purchaseId, 1, { ...DETAILS, ...fields });
}

export function changed(purchaseId, sequence, status, fields = {}) {
  const details = { ...DETAILS, status, ...fields };
  return purchaseEvent("purchase.status_changed", purchaseId, sequence, details);
}

export function deleted(purchaseId, sequence, fields = {}) {
  return purchaseEvent("purchase.deleted", purchaseId, sequence, fields);
}
