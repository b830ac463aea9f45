// The public API. What is exported here must keep working in every later release.

export { type Action, type Actions, once } from "./core/actions.ts";
export type { Auth } from "./core/auth/auth.ts";
export { bearer } from "./core/auth/bearer.ts";
export { github } from "./core/auth/github.ts";
export { hmac } from "./core/auth/hmac.ts";
export { open } from "./core/auth/open.ts";
export { shopify } from "./core/auth/shopify.ts";
export { standardWebhooks } from "./core/auth/standard-webhooks.ts";
export { stripe } from "./core/auth/stripe.ts";
export type { WorkerOptions } from "./core/config.ts";
export { decimal } from "./core/decimal.ts";
export { type Destination, destination } from "./core/destination.ts";
export { id } from "./core/id.ts";
export { instant } from "./core/instant.ts";
export { type ItemContext, type Source, source } from "./core/source.ts";
export { type Target, target } from "./core/target.ts";
export { createWorker, type SluiceWorker } from "./entry/worker.ts";
