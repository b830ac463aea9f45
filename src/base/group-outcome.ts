interface GroupOutcome {
  changed: number;
  /** Left because they are queued to run again. */
  queued?: number;
  hasMore: boolean;
  unreachable?: string[];
}

/** Why a change left some of the `shown` dead letters, in sentences for the console and the CLI. */
export function whyLeft(shown: number, outcome: GroupOutcome): string[] {
  const { changed, queued = 0, hasMore, unreachable } = outcome;
  if (unreachable) {
    return [`No answer came from ${unreachable.join(", ")}, so repeat this for what is there.`];
  }
  if (hasMore) return ["The group is too large for one step, so repeat this for the rest."];
  const reasons = [
    [queued, "left, queued to run again"],
    [shown - changed - queued, "discarded, resent or run again in the meantime"],
  ] as const;
  return reasons
    .filter(([count]) => count > 0)
    .map(
      ([count, why]) => `${count.toLocaleString("en-US")} ${count === 1 ? "was" : "were"} ${why}.`,
    );
}
