import { SECOND_MS } from "../../base/time.ts";
import type { Platform } from "../../platform/invocation.ts";

/** Requests in one write. At 64 KB each, a write stays within a few megabytes. */
const MAX_GROUP_SIZE = 64;

/** Writes under way at once. In a stall, D1 gets no more than these and the takeovers. */
const MAX_WRITES = 10;

/**
 * A group gathers for this long for each write under way, so the further away or busier D1 is, the
 * more requests share a write. Each write takes D1 some milliseconds of its own.
 */
const GATHER_MS_PER_WRITE = 2;
const MIN_GATHER_MS = 5;

/**
 * How long a write may be silent before a waiter assumes that its leader has died, and writes it
 * again. If that one is silent too, D1 has stalled, and further writes would only add to its load.
 */
const TAKEOVER_MS = [1, 4, 16, 30].map((seconds) => seconds * SECOND_MS);

/**
 * A member whose timer is this late has been cancelled by the runtime. It is left out, since its
 * entry would pass for newer than what its sender has sent since.
 */
const CANCELLED_AFTER_MS = 5 * SECOND_MS;

type Clock = Pick<Platform, "now" | "startTimer">;

/** Writes the entries. Before it pauses to try again, it says for how long. */
type Writer<Entry, Outcome> = (entries: Entry[], onPause: (ms: number) => void) => Promise<Outcome>;

interface Member<Entry, Outcome> {
  entry: Entry;
  write?: Write<Entry, Outcome>;
  done?: { outcome: Outcome };
  wake?: () => void;
  /** When its timer wakes it at the latest. */
  wakesAt: number;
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
  #lastStartedAt = 0;
  /** Takeovers in all, and since a write last ended. */
  #takeovers = 0;
  #silentTakeovers = 0;

  /**
   * Resolves with the outcome of a write that included `entry`. `write` must not throw, and must be
   * safe to repeat: after a takeover an entry is written twice.
   */
  async join(entry: Entry, write: Writer<Entry, Outcome>, clock: Clock): Promise<Outcome> {
    const member: Member<Entry, Outcome> = { entry, wakesAt: clock.now() };
    while (!member.done) {
      member.wakesAt = clock.now();
      this.#dropCancelled(clock.now());
      if (!member.write) this.#waiting.add(member);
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
      const gatherMs = Math.max(GATHER_MS_PER_WRITE * this.#writes.size, MIN_GATHER_MS);
      if (gathers) await nap(member, gatherMs, clock);
      return this.#waiting.has(member) && this.#hasRoom() ? [] : undefined;
    }
    const takeovers = this.#takeovers;
    const own = member.write;
    const patienceMs = TAKEOVER_MS[Math.min(this.#silentTakeovers, TAKEOVER_MS.length - 1)] ?? 0;
    // The silence may have begun long before this member came.
    const silentMs = own
      ? 0
      : clock.now() - Math.max(this.#lastStartedAt, this.#oldestWrite()?.pausedUntil ?? 0);
    const wasWoken = await nap(member, Math.max(patienceMs - silentMs, 0), clock);
    if (wasWoken || member.done || takeovers !== this.#takeovers || own !== member.write)
      return undefined;
    if (!own && this.#hasRoom()) return [];
    const silent = own ?? this.#oldestWrite();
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
    const group = new Set<Member<Entry, Outcome>>();
    for (const member of [...takenOver, ...this.#waiting]) {
      if (group.size < MAX_GROUP_SIZE && !isCancelled(member, clock.now())) group.add(member);
    }
    group.add(leader);
    const followers = [...group].filter((member) => member !== leader);
    const write: Write<Entry, Outcome> = { followers, startedAt: clock.now() };
    this.#writes.add(write);
    this.#lastStartedAt = write.startedAt;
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
    this.#ended(write);
  }

  #ended(write: Write<Entry, Outcome>): void {
    this.#writes.delete(write);
    // A write that began well before this one and has not ended is dead, and frees its place.
    for (const other of this.#writes) {
      if ((other.pausedUntil ?? other.startedAt) < write.startedAt - SECOND_MS)
        this.#writes.delete(other);
    }
    this.#silentTakeovers = 0;
    this.#firstWaiting()?.wake?.();
  }

  /** The first to wait leads the next write, so it must be alive. */
  #dropCancelled(now: number): void {
    for (const member of this.#waiting) {
      if (!isCancelled(member, now)) return;
      this.#waiting.delete(member);
    }
  }

  #oldestWrite(): Write<Entry, Outcome> | undefined {
    return this.#writes.values().next().value;
  }

  #hasRoom(): boolean {
    return this.#writes.size < MAX_WRITES && this.#silentTakeovers === 0;
  }

  #firstWaiting(): Member<Entry, Outcome> | undefined {
    return this.#waiting.values().next().value;
  }
}

function isCancelled({ wakesAt }: { wakesAt: number }, now: number): boolean {
  return now - wakesAt > CANCELLED_AFTER_MS;
}

/** Whether the member was woken early. The timer also keeps the runtime from cancelling it as hung. */
async function nap(member: Member<unknown, unknown>, ms: number, clock: Clock): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  member.wake = () => resolve(true);
  member.wakesAt = clock.now() + ms;
  const cancel = clock.startTimer(ms, () => resolve(false));
  const wasWoken = await promise;
  cancel();
  return wasWoken;
}
