import type { Context as HonoContext } from "hono";
import { z } from "zod";
import { type Refusal, refuse } from "../../base/errors.ts";
import type { Answer } from "../../define/auth.ts";
import { type Config, publicSources } from "../../define/config.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { UNKNOWN_SOURCE } from "../../formats/totals.ts";
import { Intake } from "../../inbox/receive/intake.ts";
import { type Accepted, receive } from "../../inbox/receive/receive.ts";
import { challengeOf, present } from "../../senders/authorize.ts";
import { answerProbe } from "../../senders/handshake.ts";
import type { App } from "../app.ts";
import { allowBrowsers } from "../cors.ts";
import { problem } from "../problem.ts";

export const acceptedSchema = z.object({ requestId: z.uuid() }).meta({ id: "Accepted" });

const ROUTE = "/v1/ingest/:source";

const NO_SUCH_SOURCE = refuse("unknown_source", "No source has this name. Check the URL.");

/** A plain route, since no validator may touch the body before its signature is checked. */
export function addIngestRoute(app: App, config: Config): void {
  const sources = publicSources(config);
  const intakes = config.databases.bindings.map(() => new Intake());
  const intakeOf = ({ db }: Context): Intake => intakes[db.number] as Intake;
  const nameIn = (c: HonoContext): string => c.req.param("source")?.toLowerCase() ?? "";

  if (sources.values().some(({ cors }) => cors)) {
    app.use(
      ROUTE,
      allowBrowsers("POST", (c) => [sources.get(nameIn(c))]),
    );
  }

  app.all(ROUTE, async (c) => {
    const { context } = c.env;
    const request = c.req.raw;
    const name = nameIn(c);
    const source = sources.get(name);
    if (request.method !== "POST") {
      return source ? probe(context, source, request) : problem(NO_SUCH_SOURCE);
    }
    const result = source
      ? await receive(context, intakeOf, { name, source, request })
      : NO_SUCH_SOURCE;
    if (!result.ok) {
      context.refusals.count(source ? name : UNKNOWN_SOURCE, result.code, context.now());
    }
    context.refusals.saveIfDue(context);
    if (!source) return problem(NO_SUCH_SOURCE);
    if (!result.ok) return refusal(source, result);
    return "answer" in result.value ? answered(result.value.answer) : stored(source, result.value);
  });
}

async function probe(context: Context, source: Source, request: Request): Promise<Response> {
  if (["GET", "HEAD", "OPTIONS"].includes(request.method)) {
    const answer = await answerProbe(context, source, present(context, request, source.publicUrl));
    if (!answer.ok) return refusal(source, answer);
    if (answer.value) return answered(answer.value);
  }
  return problem(refuse("method_not_allowed", "Send items with POST."), { allow: "POST" });
}

function refusal({ auth }: Source, reason: Refusal): Response {
  const isChallenge = reason.code === "unauthorized";
  return problem(reason, isChallenge ? { "www-authenticate": challengeOf(auth) } : {});
}

/** An answer may echo a stranger's text, so no browser may take it for a page. */
function answered(answer: Answer): Response {
  const isText = "text" in answer;
  const headers = new Headers(answer.headers);
  headers.set("content-type", isText ? "text/plain; charset=utf-8" : "application/json");
  headers.set("x-content-type-options", "nosniff");
  headers.set("cache-control", "no-store");
  return new Response(isText ? answer.text : JSON.stringify(answer.json), { headers });
}

function stored({ auth: { reply }, successStatus }: Source, accepted: Accepted): Response {
  const { requestId, isRepeat } = accepted;
  const body: z.infer<typeof acceptedSchema> = { requestId };
  const headers = {
    "content-type": reply?.contentType ?? "application/json",
    location: `/v1/requests/${requestId}`,
    ...(isRepeat && { "idempotent-replayed": "true" }),
  };
  return new Response(reply?.body ?? JSON.stringify(body), { status: successStatus, headers });
}
