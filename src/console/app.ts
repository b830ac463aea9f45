import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { csrf } from "hono/csrf";
import { HTTPException } from "hono/http-exception";
import { jsxRenderer } from "hono/jsx-renderer";
import { secureHeaders } from "hono/secure-headers";
import prettyBytes from "pretty-bytes";
import { messageOf, refuse } from "../base/errors.ts";
import { FILES } from "./assets/files.ts";
import type { ConsoleEnv, Pages } from "./context.ts";
import { addAudit } from "./pages/audit.tsx";
import { addDeadLetterChanges } from "./pages/dead-letter-changes.tsx";
import { addDeadLetters } from "./pages/dead-letters.tsx";
import { addDeliveries } from "./pages/deliveries.tsx";
import { addDeliveryRepairs } from "./pages/delivery-repairs.tsx";
import { addDestination } from "./pages/destination.tsx";
import { addDoctor } from "./pages/doctor.tsx";
import { addErasureChanges } from "./pages/erasure-changes.tsx";
import { addErasures } from "./pages/erasures.tsx";
import { addItem } from "./pages/item.tsx";
import { addKeys } from "./pages/keys.tsx";
import { addMap } from "./pages/map.tsx";
import { addNewReplay } from "./pages/new-replay.tsx";
import { showOutage } from "./pages/outage.tsx";
import { addOverview } from "./pages/overview.tsx";
import { addPause } from "./pages/pause.ts";
import { addReplays } from "./pages/replays.tsx";
import { addRequest } from "./pages/request.tsx";
import { addRequests } from "./pages/requests.tsx";
import { addRows } from "./pages/rows.tsx";
import { addSearch } from "./pages/search.tsx";
import { addSignIn, requireOperator } from "./pages/sign-in.tsx";
import { addSnapshots } from "./pages/snapshots.tsx";
import { addSource } from "./pages/source.tsx";
import { addTryNow } from "./pages/try-now.ts";
import { showRefusal } from "./parts/refusal.tsx";
import { operatorOf } from "./session.ts";

/** A form is read whole and may be shown again. Use the CLI for a larger body. */
const MAX_FORM_BYTES = 2_000_000;

const SELF = ["'self'"];

const headers = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: ["'none'"],
    frameAncestors: ["'none'"],
  },
  xFrameOptions: "DENY",
  // Under `no-referrer` a browser posts `Origin: null`, which the CSRF check would refuse.
  referrerPolicy: "same-origin",
  // HSTS would apply to the whole domain, which may serve more than Sluice.
  strictTransportSecurity: false,
});

const formLimit = bodyLimit({
  maxSize: MAX_FORM_BYTES,
  onError: (c) =>
    showRefusal(c, refuse("too_large", `A form takes up to ${prettyBytes(MAX_FORM_BYTES)}.`)),
});

/** The pages under /console. */
export function createConsole(): Pages {
  const pages = new Hono<ConsoleEnv>();
  pages.use(headers);

  for (const [name, { type, text }] of Object.entries(FILES)) {
    pages.get(`/assets/${name}`, (c) =>
      c.body(text, 200, {
        "content-type": `${type}; charset=utf-8`,
        "cache-control": "public, max-age=31536000, immutable",
      }),
    );
  }

  pages.use(async (c, next) => {
    c.header("cache-control", "no-store");
    c.set("operator", (await operatorOf(c)) ?? "");
    await next();
  });
  pages.use(jsxRenderer(), csrf(), formLimit);
  addSignIn(pages);

  // Ahead of every other page, so that none can be added without it.
  pages.use(requireOperator, showOutage);
  addOverview(pages);
  addSearch(pages);
  addRows(pages);
  addMap(pages);
  addDoctor(pages);
  addSource(pages);
  addDestination(pages);
  addRequests(pages);
  addRequest(pages);
  addSnapshots(pages);
  addItem(pages);
  addDeadLetters(pages);
  addDeadLetterChanges(pages);
  addDeliveries(pages);
  addDeliveryRepairs(pages);
  addNewReplay(pages);
  addReplays(pages);
  addErasureChanges(pages);
  addErasures(pages);
  addPause(pages);
  addTryNow(pages);
  addKeys(pages);
  addAudit(pages);

  pages.all("*", (c) => showRefusal(c, refuse("not_found", "The console has no such page.")));
  pages.onError((error, c) => {
    if (error instanceof HTTPException && error.status === 403) {
      return showRefusal(c, refuse("forbidden", "This form was not sent from the console."));
    }
    c.env.context.log({ event: "console_failed", method: c.req.method, reason: messageOf(error) });
    const warning =
      c.req.method === "POST" ? " A change may have been made even so: see the audit log." : "";
    return showRefusal(
      c,
      refuse("unavailable", `This failed. The Worker's log has the cause.${warning}`),
    );
  });
  return pages;
}
