import type { Platform } from "./invocation.ts";

/** The share by which a pause may be cut, so that calls which failed together retry apart. */
const JITTER = 0.25;

interface RetryOptions {
  /** The pauses between tries. One try more than these is the last. */
  pausesMs: readonly number[];
  /** Every further try starts before this time. */
  deadlineAt: number;
  /** Whether an error is worth another try. By default every error is. */
  mayPass?(error: unknown): boolean;
  onPause?(ms: number): void;
}

/** Tries a call again within its invocation, and throws the last error. It must be safe to repeat. */
export async function retry<Value>(
  platform: Pick<Platform, "now" | "random" | "sleep">,
  { pausesMs, deadlineAt, mayPass = () => true, onPause }: RetryOptions,
  call: () => Promise<Value>,
): Promise<Value> {
  for (let tries = 0; ; tries++) {
    try {
      return await call();
    } catch (error) {
      const pauseMs = (pausesMs[tries] ?? Infinity) * (1 - JITTER * platform.random());
      if (!mayPass(error) || platform.now() + pauseMs >= deadlineAt) throw error;
      onPause?.(pauseMs);
      await platform.sleep(pauseMs);
    }
  }
}
