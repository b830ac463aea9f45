import { z } from "zod";
import { deliveriesOfRequest } from "../../src/outbox/show-deliveries.ts";
import { bearer, destination, source } from "../../src/sluice.ts";
import { startSluice } from "./harness.ts";

export const SIGNING_SECRET = `whsec_${btoa("a signing key for the tests")}`;

/** An app whose events each send to the destinations that they name: `shop`, or one of `others`. */
export function ordersApp(options = {}, { others = [], bodyOf = ({ id }) => ({ id }) } = {}) {
  const destinations = Object.fromEntries(
    ["shop", ...others].map((name) => [
      name,
      destination({ url: `${name.toUpperCase()}_URL`, secret: "SIGNING_SECRET", ...options }),
    ]),
  );
  const orders = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({ id: z.string(), to: z.array(z.string()) }),
    event: { id: "id" },
    handle: (order) => order.to.map((name) => destinations[name].send(bodyOf(order))),
  });
  return { sources: { orders }, destinations };
}

/** That app, running, with receivers that note each call and leave the answer to `answer`. */
export async function startOrders(options = {}, settings = {}) {
  const app = ordersApp(options, settings);
  const urls = Object.keys(app.destinations).map((name) => [
    `${name.toUpperCase()}_URL`,
    `https://${name}.test/orders`,
  ]);
  const secrets = { SIGNING_SECRET, ...Object.fromEntries(urls) };
  const sluice = await startSluice(app, { secrets });
  let ordered = 0;
  const orders = {
    sluice,
    calls: [],
    answer: (_call) => status(200),
    /** Processes one request, and leaves the messages of its deliveries in their queue. */
    async place(count = 1, to = ["shop"]) {
      const events = Array.from({ length: count }, () => ({ id: `o${ordered++}`, to }));
      const requestId = await sluice.send("orders", events);
      const takeIngest = () => sluice.queues.take("sluice-ingest");
      for (let batch = takeIngest(); batch.length > 0; batch = takeIngest()) {
        await sluice.consume(batch);
      }
      return requestId;
    },
    /** The deliveries of the first request. */
    shown: async () => (await deliveriesOfRequest(sluice.context(), 1)).deliveries,
    async statuses() {
      const rows = await sluice.sql(
        "SELECT status, count(*) AS n FROM sluice_deliveries GROUP BY 1",
      );
      return Object.fromEntries(rows.map(({ status, n }) => [status, n]));
    },
    /** Runs the queues alone, with no cron, moving the clock from one message to the next. */
    async follow(ms: number) {
      const end = sluice.now + ms;
      do {
        await sluice.drain();
        sluice.now = Math.min(end, ...sluice.queues.messages.map(({ visibleAt }) => visibleAt));
      } while (sluice.queues.ready().length > 0);
    },
  };
  sluice.outbound = async (request) => {
    const { url, headers, signal } = request;
    const key = headers.get("idempotency-key");
    const call = { url, headers, signal, key, body: await request.text(), at: sluice.now };
    orders.calls.push(call);
    return orders.answer(call);
  };
  return orders;
}

export function status(code: number, headers = {}, body = null) {
  return new Response(body, { status: code, headers });
}

/** Answers nothing, and fails as `fetch` does once the caller gives up. */
export function hang({ signal }) {
  return new Promise((_resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}
