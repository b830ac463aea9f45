export const OPEN_STATUSES = ["queued", "processing", "retrying", "waiting"] as const;
export const FINAL_STATUSES = ["succeeded", "partial", "failed", "dead"] as const;
export const REQUEST_STATUSES = [...OPEN_STATUSES, ...FINAL_STATUSES] as const;
export type RequestStatus = (typeof REQUEST_STATUSES)[number];

export const ATTEMPT_OUTCOMES = ["running", "waiting", "finished", "failed", "crashed"] as const;

export interface Attempt {
  number: number;
  at: number;
  outcome: (typeof ATTEMPT_OUTCOMES)[number];
  error: string | null;
}

/**
 * How a payload splits into items. It is stored with the request, so that an item keeps its index
 * whatever the source's options later become.
 */
export type Layout = (
  | { kind: "one" }
  | { kind: "lines" }
  /** `path` leads through the envelope. It is empty for a bare array. */
  | { kind: "list"; path: string[] }
) & { cloudEvents?: true };

export function isFinal(status: RequestStatus): boolean {
  return FINAL_STATUSES.some((final) => final === status);
}
