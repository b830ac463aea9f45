/** A first chunk, before D1 has said how long one takes. */
const FIRST_CHUNK_ITEMS = 3000;

/** If so few take too long, the time goes to the call itself, and more calls would only add to it. */
const MIN_CHUNK_ITEMS = 100;

/** D1 runs one query at a time, so every other caller may wait this long behind a commit. */
const TARGET_COMMIT_MS = 100;

/** What a Worker has learnt from one source's chunks. Losing it costs only a few calls. */
export class Pace {
  /** The most items that a chunk should have. */
  maxItems = FIRST_CHUNK_ITEMS;
  /** The rows of the last chunk were all new. New rows come in runs. */
  wereNew = true;

  /** Sizes the next chunk by the time that D1 reports for this one. It aims for half to twice as many items. */
  committed(items: number, durationMs: number): void {
    if (items < MIN_CHUNK_ITEMS && durationMs > TARGET_COMMIT_MS) return;
    const fitting = Math.ceil((items * TARGET_COMMIT_MS) / Math.max(durationMs, 1));
    this.maxItems =
      durationMs > TARGET_COMMIT_MS
        ? Math.min(this.maxItems, Math.max(fitting, Math.ceil(items / 2), MIN_CHUNK_ITEMS))
        : Math.max(this.maxItems, Math.min(fitting, 2 * items));
  }
}
