import type { Platform } from "../../platform/invocation.ts";

/** Requests in one write. At 64 KB each, a write stays within a few megabytes. */
const MAX_GROUP_SIZE = 64;

/** How long a write may take before a waiter takes its leader for dead, and writes it again. */
const TAKEOVER_MS = 1000;

type Timers = Pick<Platform, "startTimer">;

interface Member<Entry, Outcome> {
  entry: Entry;
  done?: { outcome: Outcome };
  wake?: () => void;
}

/**
 * Lets the requests that arrive during one write share the next. A request that finds no write
 * under way starts its own at once, so a quiet Worker waits for nothing.
 */
export class GroupCommit<Entry, Outcome> {
  /** Members stay here until their write has ended, so a dead leader's are not lost with it. */
  readonly #pending = new Set<Member<Entry, Outcome>>();
  #leader: Member<Entry, Outcome> | undefined;

  /**
   * Resolves with the outcome of a write that included `entry`. `write` must not throw, and must be
   * safe to repeat: after a takeover an entry is written twice.
   */
  async join(
    entry: Entry,
    write: (entries: Entry[]) => Promise<Outcome>,
    timers: Timers,
  ): Promise<Outcome> {
    const member: Member<Entry, Outcome> = { entry };
    this.#pending.add(member);
    this.#leader ??= member;
    while (!member.done) {
      if (this.#leader === member) await this.#lead(member, write);
      else await this.#follow(member, timers);
    }
    return member.done.outcome;
  }

  async #lead(
    leader: Member<Entry, Outcome>,
    write: (entries: Entry[]) => Promise<Outcome>,
  ): Promise<void> {
    const others = this.#pending.values().filter((member) => member !== leader);
    const earliest = new Set([...others.take(MAX_GROUP_SIZE - 1), leader]);
    const group = [...this.#pending].filter((member) => earliest.has(member));
    const outcome = await write(group.map(({ entry }) => entry));
    for (const member of group) {
      this.#pending.delete(member);
      member.done ??= { outcome };
      member.wake?.();
    }
    if (this.#leader && !this.#leader.done) return;
    this.#leader = this.#pending.values().next().value;
    this.#leader?.wake?.();
  }

  /** The timer is also what keeps the runtime from cancelling this request as hung. */
  async #follow(member: Member<Entry, Outcome>, timers: Timers): Promise<void> {
    const leader = this.#leader;
    const { promise, resolve } = Promise.withResolvers<void>();
    member.wake = resolve;
    const cancel = timers.startTimer(TAKEOVER_MS, () => {
      if (this.#leader === leader && !member.done) this.#leader = member;
      resolve();
    });
    await promise;
    cancel();
  }
}
