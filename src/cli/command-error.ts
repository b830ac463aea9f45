/** A failure that the user can mend. Its message is printed alone, so it must say how. */
export class CommandError extends Error {
  override name = "CommandError";
}
