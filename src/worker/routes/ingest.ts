import { z } from "zod";
import { refuse } from "../../base/errors.ts";
import type { Config } from "../../define/config.ts";
import { UNKNOWN_SOURCE } from "../../formats/totals.ts";
import { GroupCommit } from "../../inbox/receive/group-commit.ts";
import { type Intake, receive } from "../../inbox/receive/receive.ts";
import type { App } from "../app.ts";
import { problem } from "../problem.ts";

export const acceptedSchema = z.object({ requestId: z.uuid() }).meta({ id: "Accepted" });

const NO_SUCH_SOURCE = refuse("unknown_source", "No source has this name. Check the URL.");

/** A plain route, since no validator may touch the body before its signature is checked. */
export function addIngestRoute(app: App, config: Config): void {
  const intake: Intake = new GroupCommit();

  app.all("/v1/ingest/:source", async (c) => {
    if (c.req.method !== "POST") {
      return problem(refuse("method_not_allowed", "Send items with POST."), { allow: "POST" });
    }
    const name = c.req.param("source").toLowerCase();
    const source = config.sources.get(name);
    const result = source
      ? await receive(c.env.context, intake, { name, source, request: c.req.raw })
      : NO_SUCH_SOURCE;
    const { refusals } = c.env.context;
    if (!result.ok) refusals.count(source ? name : UNKNOWN_SOURCE, result.code);
    refusals.saveIfDue(c.env.context);
    if (!result.ok) return problem(result);

    const { requestId, isRepeat } = result.value;
    const body: z.infer<typeof acceptedSchema> = { requestId };
    return c.json(body, source?.successStatus, {
      location: `/v1/requests/${requestId}`,
      ...(isRepeat && { "idempotent-replayed": "true" }),
    });
  });
}
