// A D1 that hangs. It runs inside the Worker, as part of the model.

/** How often a caller looks for its answer. */
const POLL_MS = 20;

/** The calls that D1 has yet to run, oldest first. Null unless it hangs. */
let held = null;

export function hang(): void {
  held = [];
}

/**
 * Ends the hang, and returns how many calls it held. They run newest first, which is the worst order.
 * This request runs them, since a real D1 also runs a call whose caller has been cancelled.
 */
export async function land(): Promise<number> {
  const calls = held.reverse();
  held = null;
  const run = async (call) => {
    [call.outcome] = await Promise.allSettled([call.work()]);
  };
  await Promise.all(calls.map(run));
  return calls.length;
}

export function unlessHung(work) {
  return held ? awaitLanding({ work }) : work();
}

/** The caller waits on its own timer, which the runtime cancels as it would the real call's answer. */
async function awaitLanding(call) {
  held.push(call);
  while (!call.outcome) await scheduler.wait(POLL_MS);
  if (call.outcome.status === "rejected") throw call.outcome.reason;
  return call.outcome.value;
}
