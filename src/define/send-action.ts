import type { Destination } from "./destination.ts";

export interface SendAction {
  kind: "send";
  destination: Destination;
  /** JSON text: the very bytes of every call. */
  body: string;
  /** Tells two sends to one destination apart. */
  name: string | null;
  ifStale: "keep" | "drop";
}

/** A send's part in the fingerprint of a `once`. Those are stored, so a plain send's never changes. */
export function effectOfSend({ kind, name, body }: SendAction): unknown[] {
  return [kind, name, body];
}
