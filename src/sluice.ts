// The public API. What is exported here must keep working in every later release.

export { type Action, type Actions, once } from "./define/actions.ts";
export type { Auth } from "./define/auth.ts";
export type { WorkerOptions } from "./define/config.ts";
export { type Destination, destination } from "./define/destination.ts";
export type { ItemContext } from "./define/selector.ts";
export { type Source, source } from "./define/source.ts";
export { type Target, target } from "./define/target.ts";
export { decimal } from "./define/values/decimal.ts";
export { id } from "./define/values/id.ts";
export { instant } from "./define/values/instant.ts";
export { bearer } from "./senders/bearer.ts";
export { github } from "./senders/github.ts";
export { hmac } from "./senders/hmac.ts";
export { hubspot } from "./senders/hubspot.ts";
export { meta } from "./senders/meta.ts";
export { open } from "./senders/open.ts";
export { paddle } from "./senders/paddle.ts";
export { sendgrid } from "./senders/sendgrid.ts";
export { shopify } from "./senders/shopify.ts";
export { slack } from "./senders/slack.ts";
export { square } from "./senders/square.ts";
export { standardWebhooks } from "./senders/standard-webhooks.ts";
export { stripe } from "./senders/stripe.ts";
export { basic, headerToken, urlToken } from "./senders/tokens.ts";
export { twilio } from "./senders/twilio.ts";
export { zoom } from "./senders/zoom.ts";
export { createWorker, type SluiceWorker } from "./worker/worker.ts";
