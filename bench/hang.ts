// A D1 that hangs. It runs inside the Worker, as part of the model.

/** How often a caller looks for its answer. */
const POLL_MS = 20;

/** For each database that hangs, by its binding: the calls that it has yet to run, oldest first. */
const held = new Map<string, object[]>();

export function hang(binding: string): void {
  held.set(binding, []);
}

/**
 * Ends the hang, and returns how many calls it held. They run newest first, which is the worst order.
 * This request runs them, since a real D1 also runs a call whose caller has been cancelled.
 */
export async function land(binding: string): Promise<number> {
  const calls = held.get(binding).reverse();
  held.delete(binding);
  const run = async (call) => {
    [call.outcome] = await Promise.allSettled([call.work()]);
  };
  await Promise.all(calls.map(run));
  return calls.length;
}

export function unlessHung(binding: string, work) {
  return held.has(binding) ? awaitLanding(binding, { work }) : work();
}

/** The caller waits on its own timer, which the runtime cancels as it would the real call's answer. */
async function awaitLanding(binding: string, call) {
  held.get(binding).push(call);
  while (!call.outcome) await scheduler.wait(POLL_MS);
  if (call.outcome.status === "rejected") throw call.outcome.reason;
  return call.outcome.value;
}
