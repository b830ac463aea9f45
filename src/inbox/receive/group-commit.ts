import { SECOND_MS } from "../../base/time.ts";
import type { Platform } from "../../platform/invocation.ts";

/** Requests in one write. At 64 KB each, a write stays within a few megabytes. */
const MAX_GROUP_SIZE = 64;

/** Writes under way at once. A request then waits for a sixth of a round trip, not a whole one. */
const MAX_WRITES = 6;

/** Bounds on the time for which a group gathers. Each write takes D1 some milliseconds of its own. */
const MIN_GATHER_MS = 10;
const MAX_GATHER_MS = 50;

/**
 * How long a write may be silent before a waiter assumes that its leader has died, and writes it
 * again. If that one is silent too, D1 has stalled, and further writes would only add to its load.
 */
const TAKEOVER_MS = [1, 4, 16, 30].map((seconds) => seconds * SECOND_MS);

type Clock = Pick<Platform, "now" | "startTimer">;

/** Writes the entries. Before it pauses to try again, it says for how long. */
type Writer<Entry, Outcome> = (entries: Entry[], onPause: (ms: number) => void) => Promise<Outcome>;

interface Member<Entry, Outcome> {
  entry: Entry;
  write?: Write<Entry, Outcome>;
  done?: { outcome: Outcome };
  wake?: () => void;
}

interface Write<Entry, Outcome> {
  /** Its members but the leader, which has no one to take its place. */
  followers: Member<Entry, Outcome>[];
  startedAt: number;
  pausedUntil?: number;
}

/**
 * Lets the requests that arrive close together share a write. A request that finds no write under
 * way starts its own at once, so a quiet Worker waits for nothing. Otherwise the first to wait
 * gathers those that follow it for a moment, and leads their write.
 */
export class GroupCommit<Entry, Outcome> {
  /** The members that are in no write, oldest first. */
  readonly #waiting = new Set<Member<Entry, Outcome>>();
  readonly #writes = new Set<Write<Entry, Outcome>>();
  #gatherMs = MIN_GATHER_MS;
  /** Takeovers in all, and since a write last ended. */
  #takeovers = 0;
  #silentTakeovers = 0;

  /**
   * Resolves with the outcome of a write that included `entry`. `write` must not throw, and must be
   * safe to repeat: after a takeover an entry is written twice.
   */
  async join(entry: Entry, write: Writer<Entry, Outcome>, clock: Clock): Promise<Outcome> {
    const member: Member<Entry, Outcome> = { entry };
    this.#waiting.add(member);
    while (!member.done) {
      const followers = await this.#awaitTurn(member, clock);
      if (followers) await this.#lead(member, followers, write, clock);
    }
    return member.done.outcome;
  }

  /** Waits once. If the member must then lead, returns those that it takes over from a silent write. */
  async #awaitTurn(
    member: Member<Entry, Outcome>,
    clock: Clock,
  ): Promise<Member<Entry, Outcome>[] | undefined> {
    if (member === this.#firstWaiting() && this.#hasRoom()) {
      const gathers = this.#writes.size > 0 && this.#waiting.size < MAX_GROUP_SIZE;
      if (gathers) await nap(member, this.#gatherMs, clock);
      return this.#waiting.has(member) && this.#hasRoom() ? [] : undefined;
    }
    const takeovers = this.#takeovers;
    const own = member.write;
    const patienceMs = TAKEOVER_MS[Math.min(this.#silentTakeovers, TAKEOVER_MS.length - 1)] ?? 0;
    const wasWoken = await nap(member, patienceMs, clock);
    if (wasWoken || member.done || takeovers !== this.#takeovers || own !== member.write)
      return undefined;
    if (!own && this.#hasRoom()) return [];
    const silent = own ?? this.#writes.values().next().value;
    if (silent?.pausedUntil && clock.now() < silent.pausedUntil + patienceMs) return undefined;
    this.#takeovers += 1;
    this.#silentTakeovers += 1;
    if (silent) this.#writes.delete(silent);
    return (
      silent?.followers.filter((follower) => !follower.done && follower.write === silent) ?? []
    );
  }

  async #lead(
    leader: Member<Entry, Outcome>,
    takenOver: readonly Member<Entry, Outcome>[],
    writer: Writer<Entry, Outcome>,
    clock: Clock,
  ): Promise<void> {
    const group = new Set([...takenOver, ...(leader.write ? [leader] : [])]);
    for (const member of this.#waiting) {
      if (member === leader || group.size < MAX_GROUP_SIZE) group.add(member);
    }
    const followers = [...group].filter((member) => member !== leader);
    const write: Write<Entry, Outcome> = { followers, startedAt: clock.now() };
    this.#writes.add(write);
    for (const member of group) {
      this.#waiting.delete(member);
      member.write = write;
    }
    this.#firstWaiting()?.wake?.();

    const entries = [...group].map(({ entry }) => entry);
    const outcome = await writer(entries, (ms) => {
      write.pausedUntil = clock.now() + ms;
    });
    for (const member of group) {
      member.done ??= { outcome };
      member.wake?.();
    }
    this.#ended(write, clock.now());
  }

  #ended(write: Write<Entry, Outcome>, now: number): void {
    this.#writes.delete(write);
    // A write that began well before this one and has not ended is dead, and frees its place.
    for (const other of this.#writes) {
      if ((other.pausedUntil ?? other.startedAt) < write.startedAt - SECOND_MS)
        this.#writes.delete(other);
    }
    this.#silentTakeovers = 0;
    const shareMs = (now - write.startedAt) / (MAX_WRITES - 1);
    this.#gatherMs = Math.min(Math.max(shareMs, MIN_GATHER_MS), MAX_GATHER_MS);
    this.#firstWaiting()?.wake?.();
  }

  #hasRoom(): boolean {
    return this.#writes.size < MAX_WRITES && this.#silentTakeovers === 0;
  }

  #firstWaiting(): Member<Entry, Outcome> | undefined {
    return this.#waiting.values().next().value;
  }
}

/** Whether the member was woken early. The timer also keeps the runtime from cancelling it as hung. */
async function nap(member: { wake?: () => void }, ms: number, clock: Clock): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  member.wake = () => resolve(true);
  const cancel = clock.startTimer(ms, () => resolve(false));
  const wasWoken = await promise;
  cancel();
  return wasWoken;
}
