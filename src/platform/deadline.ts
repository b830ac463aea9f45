import type { Platform } from "./invocation.ts";

export const TIMED_OUT = Symbol("timed out");

/** Stops waiting after a time. The work goes on, and may yet take effect. */
export async function within<Value>(
  clock: Pick<Platform, "startTimer">,
  ms: number,
  work: Promise<Value>,
): Promise<Value | typeof TIMED_OUT> {
  const timeout = Promise.withResolvers<typeof TIMED_OUT>();
  const cancel = clock.startTimer(ms, () => timeout.resolve(TIMED_OUT));
  try {
    return await Promise.race([work, timeout.promise]);
  } finally {
    cancel();
  }
}

/** The time that a call is allowed for its size: a second for each megabyte. */
export function transferMs(bytes: number): number {
  return Math.floor(bytes / 1000);
}
