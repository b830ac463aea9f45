import type { MiddlewareHandler } from "hono";
import { databaseOf } from "../../admin/databases.ts";
import { SECOND_MS } from "../../base/time.ts";
import { hasSeveralDatabases } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import { askDatabase, READ_PATIENCE_MS } from "../../monitor/ask-database.ts";
import { outageStatusOf } from "../../monitor/outage-status.ts";
import { readSpool } from "../../monitor/spool.ts";
import { selectMonitor } from "../../monitor/sql/monitor.ts";
import { TIMED_OUT, within } from "../../platform/deadline.ts";
import type { ConsoleEnv } from "../context.ts";
import { Concerns } from "../parts/concerns.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { SpoolCard } from "../parts/spool.tsx";
import { Moment } from "../parts/values.tsx";

/** A preview may rightly take long. So a slow page is not cut off: D1 is asked if it is there. */
const SLOW_PAGE_MS = 3 * SECOND_MS;

/** With a bucket, any page that D1 fails or holds up gives way to what is known without D1. */
export const showOutage: MiddlewareHandler<ConsoleEnv> = async (c, next) => {
  const { context } = c.env;
  // Of several databases, only a request's pages rest on one. The others name any that is away.
  const restsOnOne = !hasSeveralDatabases(context.config) || /\/requests\/./.test(c.req.path);
  if (!context.bucket || !restsOnOne || c.req.method !== "GET") return next();
  const page = next().then(() => (c.error ? "failed" : "shown"));
  if (!(await isHeldUpByOutage(context, page))) return;

  const { at, concerns, spool } = outageStatusOf(context, await readSpool(context));
  c.status(503);
  c.res = await c.render(
    <Page
      title={`${databaseOf(context).database ?? "D1"} does not answer`}
      lead={
        <>
          As of <Moment at={at} /> UTC. The page that you asked for comes back when D1 does.
        </>
      }
      refreshSeconds={REFRESH_SECONDS}
    >
      <Concerns concerns={concerns} />
      <SpoolCard spool={spool} />
    </Page>,
  );
};

async function isHeldUpByOutage(
  context: Context,
  page: Promise<"shown" | "failed">,
): Promise<boolean> {
  const shown = Promise.withResolvers<"shown">();
  page.then((outcome) => outcome === "shown" && shown.resolve(outcome), shown.reject);
  for (;;) {
    const outcome = await within(context, SLOW_PAGE_MS, page);
    if (outcome === "shown") return false;
    const probe = context.db.all(selectMonitor());
    const asked = askDatabase(context, probe, READ_PATIENCE_MS - SLOW_PAGE_MS);
    if ((await Promise.race([shown.promise, asked])) === undefined) return true;
    if (outcome !== TIMED_OUT) return false;
  }
}
