/** What is posted, and how to tell from outside that all of it is stored. */
export interface Workload {
  source: string;
  bodies: Buffer[];
  /** Default: JSON. */
  contentType?: string;
  items: number;
  /** Counts the stored items cheaply, to be polled. */
  progress: string;
  /** Counts them for certain, once the clock has stopped. */
  proof: string;
}

export const START = Date.parse("2026-03-01T00:00:00Z");
export const list = (length, make) => Array.from({ length }, (_, n) => make(n));
export const bodyOf = (items) => Buffer.from(JSON.stringify(items));

/** Each request is one device's new readings, a minute apart. */
export function readings(
  requests: number,
  size: number,
  { prefix = "device", label } = {},
): Workload {
  const times = list(size, (n) => new Date(START + n * 60_000).toISOString().replace(".000", ""));
  const batch = (device) =>
    times.map((at, n) => ({ deviceId: `${prefix}-${device}`, at, value: 20 + n / 7, label }));
  return {
    source: "readings",
    bodies: list(requests, (device) => bodyOf(batch(device))),
    items: requests * size,
    progress: "SELECT coalesce(max(rowid), 0) AS n FROM readings",
    proof: `SELECT count(*) AS n FROM readings WHERE device_id GLOB '${prefix}-*' AND at > '2026'`,
  };
}

/** One reading, in an envelope that `{}`s fill to about this size. No handler reads them. */
export function paddedEnvelope(bytes: number): Workload {
  const reading = readings(1, 1);
  const padding = list(Math.floor(bytes / "{},".length), () => ({}));
  return { ...reading, bodies: [bodyOf({ records: JSON.parse(reading.bodies[0]), padding })] };
}

/** Each purchase is created and then set to `status`. "paid" makes three rows and a delivery. */
export function purchases(requests: number, size: number, status: string): Workload {
  const event = (n) => {
    const purchase = Math.floor(n / 2);
    const change =
      n % 2 ? { type: "purchase.status_changed", status } : { type: "purchase.created" };
    const ids = { eventId: `e${n}`, purchaseId: `p${purchase}`, customerId: `c${purchase % 1000}` };
    return { ...ids, ...change, schemaVersion: 2, sequence: 1 + (n % 2), amountMinor: 2550 };
  };
  return {
    source: "purchases",
    bodies: list(requests, (request) => bodyOf(list(size, (n) => event(request * size + n)))),
    items: requests * size,
    progress: "SELECT total(value) AS n FROM sluice_counters WHERE counter = 'applied'",
    proof: `SELECT 2 * count(*) AS n FROM purchases WHERE status = '${status}'`,
  };
}
