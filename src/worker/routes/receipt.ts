import { createRoute } from "@hono/zod-openapi";
import { z } from "zod";
import { cursorSchema } from "../../admin/page.ts";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Config } from "../../define/config.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import {
  awaitFinal,
  MAX_RECEIPT_ERRORS,
  MAX_WAIT_SECONDS,
  receiptOf,
  receiptSchema,
} from "../../inbox/receipt.ts";
import { locateRequest } from "../../inbox/spool/locate.ts";
import { ADMIN_AUTH, authorize, present } from "../../senders/authorize.ts";
import { identify } from "../../tenants/identify.ts";
import { type App, json, tokens } from "../app.ts";
import { allowBrowsers } from "../cors.ts";
import { problem, problemResponse } from "../problem.ts";

const route = createRoute({
  method: "get",
  path: "/v1/requests/{requestId}",
  operationId: "getReceipt",
  summary: "Show what became of a request",
  security: tokens("sourceToken", "adminToken"),
  request: {
    params: z.object({ requestId: z.string() }),
    query: z.object({
      errorsAfter: z.coerce
        .number()
        .int()
        .optional()
        .describe(`An item index. A receipt lists the next ${MAX_RECEIPT_ERRORS} errors.`),
      deliveriesAfter: cursorSchema
        .optional()
        .describe("The `nextDeliveriesAfter` of the receipt before."),
    }),
    headers: z.object({
      prefer: z
        .string()
        .optional()
        .describe(`\`wait=N\` waits up to N seconds (${MAX_WAIT_SECONDS} at most) for the end.`),
    }),
  },
  responses: { 200: json(receiptSchema, "The receipt."), ...problemResponse },
});

export function addReceiptRoute(app: App, { sources }: Config): void {
  const withTokens = [...sources.values()].filter(hasToken);
  if (withTokens.some(({ cors }) => cors)) {
    app.use(
      "/v1/requests/*",
      allowBrowsers("GET", () => withTokens),
    );
  }
  app.openapi(route, async (c) => {
    const { context } = c.env;
    const readers = await readersOf(context, c.req.raw);
    if (!readers.ok) return problem(readers);
    const found = await locateRequest(context, c.req.valid("param").requestId.toLowerCase());
    const owns = ({ source, tenant }: Reader): boolean =>
      source === found?.source && tenant === found.tenant;
    if (!found || (readers.value !== "admin" && !readers.value.some(owns))) {
      const detail = "This token can see no request with this id. Old receipts are pruned.";
      return problem(refuse("not_found", detail));
    }
    const wait = /(?:^|,)\s*wait\s*=\s*"?(\d+)/i.exec(c.req.valid("header").prefer ?? "");
    const request = await awaitFinal(context, found, Number(wait?.[1] ?? 0));
    const receipt = await receiptOf(context, request, c.req.valid("query"));
    return c.json(receipt, 200, { "cache-control": "no-store" });
  });
}

interface Reader {
  source: string;
  tenant: string | null;
}

/** Checked before D1 is read, so a caller with no token costs no query and cannot test ids. */
async function readersOf(context: Context, request: Request): Promise<Result<"admin" | Reader[]>> {
  const presented = present(context, request);
  if ((await authorize(context, ADMIN_AUTH, presented)).ok) return ok("admin");
  const readers: Reader[] = [];
  for (const [source, { auth }] of [...context.config.sources].filter(([, one]) => hasToken(one))) {
    const secret = await authorize(context, auth, presented);
    if (!secret.ok) continue;
    const tenant = await identify(context, { source, auth, presented, secret: secret.value });
    if (tenant.ok) readers.push({ source, tenant: tenant.value });
    else if (tenant.code !== "unauthorized") return tenant;
  }
  if (readers.length > 0) return ok(readers);
  return refuse("unauthorized", "Send the source's token or the admin token.");
}

function hasToken({ auth }: Source): boolean {
  return auth.scheme === "bearer" || auth.scheme === "token";
}
