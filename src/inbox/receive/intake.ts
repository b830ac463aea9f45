import { messageOf, ok, type Result, refuse } from "../../base/errors.ts";
import { SECOND_MS } from "../../base/time.ts";
import { hasSeveralDatabases } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import type { NewRequest } from "../../payload/new-requests.ts";
import type { Bucket } from "../../platform/bucket.ts";
import { SMALL_BYTES } from "../../platform/bytes-in-flight.ts";
import { TIMED_OUT, transferMs, within } from "../../platform/deadline.ts";
import { DATABASE_PATIENCE_MS, Outage, PROBE_TIMEOUT_MS } from "../../platform/outage.ts";
import { isSilent } from "../../tenants/databases.ts";
import { requestDrain } from "../spool/drain.ts";
import { spool } from "../spool/spool.ts";
import { GroupCommit } from "./group-commit.ts";
import { describeReuse } from "./idempotency.ts";
import type { KeyHolder } from "./insert-requests.ts";
import { NOT_TAKEN, type Stored, store } from "./store.ts";

/** One message, delayed by this long, asks for a drain of all that an isolate spools meanwhile. */
const DRAIN_DELAY_MS = 3 * SECOND_MS;

/** How long D1 has for a request that no bucket takes. GitHub waits ten seconds in all. */
const FALLBACK_PATIENCE_MS = 5 * SECOND_MS;

const TAKEN_BY_NEITHER = refuse(
  "unavailable",
  "Neither the database nor the bucket took the request. Send it again.",
);

/** Makes requests durable: in D1 or, while that is away, in the bucket. There is one for each Worker. */
export class Intake {
  #group = new GroupCommit<NewRequest, Stored>();
  /** Those that have stopped waiting for D1. No further write takes them along. */
  readonly #abandoned = new WeakSet<NewRequest>();
  /** Apart from that of the consumers, which have less patience. */
  readonly #silence = new Outage();
  #drainAt = 0;

  /** Returns the holder of its Idempotency-Key, if it has one and D1 could tell. */
  async commit(context: Context, entry: NewRequest): Promise<Result<KeyHolder | undefined>> {
    const { bucket, outage } = context;
    if (!bucket) {
      const isShared = hasSeveralDatabases(context.config);
      return isShared ? this.#writeUnlessSilent(context, entry) : this.#write(context, entry);
    }
    if (!outage.isKnown(context.now())) {
      const patienceMs = DATABASE_PATIENCE_MS + transferMs(entry.text.length);
      const written = await within(context, patienceMs, this.#write(context, entry, patienceMs));
      if (written !== TIMED_OUT && written.ok) return written;
      this.#abandon(entry);
      if (!outage.isKnown(context.now())) context.log({ event: "spooling_began" });
      outage.noteFailure(context.now());
    } else if (outage.claimProbe(context.now())) {
      context.defer(probe(context, entry));
    }
    const isSpooled = await this.#spool(context, bucket, entry);
    return isSpooled ? ok(undefined) : this.#fallBack(context, entry);
  }

  /** Requests that waited on for a hung database would take the memory that the others' need. */
  async #writeUnlessSilent(
    context: Context,
    entry: NewRequest,
  ): Promise<Result<KeyHolder | undefined>> {
    if (!isSilent(context, this.#silence, PROBE_TIMEOUT_MS)) {
      const patienceMs = FALLBACK_PATIENCE_MS + transferMs(entry.text.length);
      const written = await within(context, patienceMs, this.#write(context, entry));
      if (written !== TIMED_OUT) return written;
      this.#abandon(entry);
      this.#silence.noteFailure(context.now());
    }
    return refuse("unavailable", "The database does not answer. Send the request again.");
  }

  #abandon(entry: NewRequest): void {
    this.#abandoned.add(entry);
    // The old group's silent writes would hold up those that come after the outage.
    this.#group = new GroupCommit();
  }

  /**
   * D1 may be well after all, or only slow. The write shares a group, so with both away D1 gets no
   * more load than it would without a bucket.
   */
  async #fallBack(context: Context, entry: NewRequest): Promise<Result<KeyHolder | undefined>> {
    // A copy, since its first write may have been abandoned.
    const again = { ...entry };
    const patienceMs = FALLBACK_PATIENCE_MS + transferMs(entry.text.length);
    const written = await within(context, patienceMs, this.#write(context, again));
    if (written === TIMED_OUT || !written.ok) {
      this.#abandoned.add(again);
      return TAKEN_BY_NEITHER;
    }
    endOutage(context);
    // The put that failed may have landed, and a 422 would say that nothing was stored.
    const source = context.config.sources.get(entry.source);
    return written.value && describeReuse(written.value, entry, source)
      ? TAKEN_BY_NEITHER
      : written;
  }

  async #write(
    context: Context,
    entry: NewRequest,
    patienceMs?: number,
  ): Promise<Result<KeyHolder | undefined>> {
    const write = async (all: NewRequest[], onPause?: (ms: number) => void): Promise<Stored> => {
      const entries = all.filter((one) => !this.#abandoned.has(one));
      return entries.length > 0 ? store(context, entries, { patienceMs, onPause }) : NOT_TAKEN;
    };
    const textBytes = entry.objects ? 0 : entry.sizeBytes;
    const sizeBytes =
      textBytes + JSON.stringify([entry.headers, entry.layout, entry.objects]).length;
    // A larger payload is written alone, so that the small ones do not wait for it.
    const stored = await (sizeBytes > SMALL_BYTES
      ? write([entry])
      : this.#group.join(entry, write, context));
    return stored.ok ? ok(stored.value.get(entry.id)) : stored;
  }

  /** Whether the bucket took it. */
  async #spool(context: Context, bucket: Bucket, entry: NewRequest): Promise<boolean> {
    try {
      await spool(context, bucket, entry);
    } catch (error) {
      context.log({ event: "spool_failed", reason: messageOf(error) });
      return false;
    }
    if (context.now() >= this.#drainAt) {
      this.#drainAt = context.now() + DRAIN_DELAY_MS;
      context.defer(requestDrain(context, { delayMs: DRAIN_DELAY_MS }));
    }
    return true;
  }
}

/** Tries D1 with one request that is spooled as well. A read would pass where a write cannot. */
async function probe(context: Context, entry: NewRequest): Promise<void> {
  const writing = store(context, [entry], { patienceMs: 0, ordersByClock: true });
  const stored = await within(context, PROBE_TIMEOUT_MS, writing);
  if (stored === TIMED_OUT || !stored.ok) return context.outage.noteFailure(context.now());
  endOutage(context);
}

function endOutage({ outage, now, log }: Context): void {
  if (outage.isKnown(now())) log({ event: "spooling_ended" });
  outage.end();
}
