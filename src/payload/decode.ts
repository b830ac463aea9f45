import { ok, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import { isBinaryMode, toStructured } from "./cloud-event.ts";
import { inflate } from "./inflate.ts";
import { layOut } from "./lay-out.ts";
import type { Payload } from "./layouts.ts";
import { FORM, type MediaType, mediaTypeOf, syntaxOf } from "./media-type.ts";
import { tooLarge } from "./read.ts";
import { decodeText, unwrapForm } from "./text.ts";

/** Turns a body as sent into the payload to store. No item is parsed or validated here. */
export function decodeBody(
  bytes: Uint8Array,
  headers: Headers,
  source: Pick<Source, "items" | "cloudEvents">,
): Result<Payload> {
  const inflated = inflate(bytes, headers.get("content-encoding"));
  if (!inflated.ok) return inflated;
  const type = mediaTypeOf(headers.get("content-type"));
  if (!source.cloudEvents) return decodeJson(inflated.value, type, source.items);
  const payload = decodeCloudEvents(inflated.value, headers, type);
  if (!payload.ok) return payload;
  return ok({ ...payload.value, layout: { ...payload.value.layout, cloudEvents: true } });
}

function decodeJson(bytes: Uint8Array, type: MediaType, listPath?: string): Result<Payload> {
  const syntax = syntaxOf(type);
  if (!syntax) {
    return refuse(
      "unsupported_media_type",
      "This Content-Type is not accepted. Send JSON as application/json, NDJSON as " +
        "application/x-ndjson, or a form with JSON in its `payload` field.",
    );
  }
  let text = decodeText(bytes, type.charset);
  if (text.ok && type.essence === FORM) text = unwrapForm(text.value);
  if (!text.ok) return text;
  if (type.charset !== "utf-8" && outgrowsLimit(text.value)) return tooLarge("As UTF-8, the body");
  return layOut(text.value, syntax, listPath);
}

function decodeCloudEvents(bytes: Uint8Array, headers: Headers, type: MediaType): Result<Payload> {
  if (isBinaryMode(headers, type)) {
    const event = toStructured(bytes, headers);
    if (!event.ok) return event;
    if (outgrowsLimit(event.value)) return tooLarge("In its structured form, the event");
    return layOut(event.value, "json");
  }
  const payload = decodeJson(bytes, type);
  if (!payload.ok || payload.value.itemCount === 0) return payload;
  // Some senders label structured events as plain JSON, so the content type cannot be demanded.
  if (payload.value.text.includes('"specversion"')) return payload;
  return refuse(
    "invalid_body",
    "This source takes CloudEvents 1.0, and the request has no specversion. Send ce-* headers, " +
      "application/cloudevents+json or application/cloudevents-batch+json.",
  );
}

function outgrowsLimit(text: string): boolean {
  return new TextEncoder().encode(text).length > MAX_BODY_BYTES;
}
