import { fingerprint } from "./fingerprint.ts";

/** A group's short name. A cause is hard to type, and may quote a payload. The audit log holds these. */
export function groupIdOf(group: { kind: string; name: string; cause: string }): string {
  return fingerprint([group.kind, group.name, group.cause]).slice(0, 10);
}
