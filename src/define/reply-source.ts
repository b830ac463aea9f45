import type { z } from "zod";
import { demand, refuse } from "../base/errors.ts";
import { memberAt } from "../base/json.ts";
import type { Auth } from "./auth.ts";
import { type Selector, stepsTo } from "./selector.ts";
import { type Source, type SourceOptions, source } from "./source.ts";

type ReplySourceOptions<Schema extends z.ZodType> = Omit<
  SourceOptions<Schema>,
  "auth" | "cloudEvents" | "cors" | "csv" | "publicUrl" | "snapshot" | "successStatus"
>;

/** No route leads to the source. If one did, this would refuse every request. */
const NO_SENDER: Auth = {
  scheme: "signature",
  secrets: [],
  verify: async () => refuse("unauthorized", "This source takes only a destination's replies."),
};

/** With `items`, the call is in the envelope. Without, it is in the item. */
function ofCall(field: string): Selector {
  return (item, _headers, envelope) => memberAt(envelope ?? item, `call.${field}`);
}

/**
 * Describes a source with no URL, whose requests are the replies of a destination. Each is
 * `{ call, status, body }`, and is an event whose id is the delivery's key.
 *
 * @example
 * const crmReplies = replySource({ schema, handle });
 * const crm = destination({ url: "CRM_URL", unsigned: true, replies: crmReplies });
 */
export function replySource<Schema extends z.ZodType>(options: ReplySourceOptions<Schema>): Source {
  demand(!("auth" in options), "A reply source has no URL, so drop its `auth`.");
  demand(
    options.items === undefined || stepsTo(options.items)[0] === "body",
    'The `items` of a reply source start at its body: "body", or "body.data".',
  );
  const event = { id: ofCall("key"), entity: ofCall("orderKey"), ...options.event };
  return { ...source({ ...options, auth: NO_SENDER, event }), takesReplies: true };
}
