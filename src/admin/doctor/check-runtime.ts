import { hasSeveralDatabases } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import type { Finding } from "./doctor.ts";

/** Without it a queue batch ends only with its deferred work, which may be waiting for a database. */
const FLAG = "queue_consumer_no_wait_for_wait_until";

export function checkRuntime({ config }: Context): Finding[] {
  if (!hasSeveralDatabases(config)) return [];
  const about = { check: "queue", subject: FLAG } as const;
  const isSet = (globalThis as { Cloudflare?: Cloudflare }).Cloudflare?.compatibilityFlags[FLAG];
  if (isSet) return [{ ...about, status: "ok", detail: "The flag is set.", remedy: null }];
  return [
    {
      ...about,
      status: "warning",
      detail: "Without this flag, a database that hangs holds up the others' messages.",
      remedy: "Add it to compatibility_flags in wrangler.toml.",
    },
  ];
}
