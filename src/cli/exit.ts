/** What a command tells a script, besides 0 for success. */
export const EXIT = {
  /** The command could not do its job. Commander uses this for a usage error too. */
  error: 1,
  /** It did its job, and the answer is bad: rejected items, a firing alert, a difference. */
  trouble: 2,
  /** The work is accepted and goes on, but its result is not known yet. */
  unfinished: 3,
} as const;

/** A failure that the user can fix. Only its message is printed, so that must say how. */
export class CommandError extends Error {
  override name = "CommandError";
}
