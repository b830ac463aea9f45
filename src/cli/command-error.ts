/** A failure that the user can fix. Only its message is printed, so that must say how. */
export class CommandError extends Error {
  override name = "CommandError";
}
