import { ok, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import { isBinaryMode, toStructured } from "./cloud-event.ts";
import { headersOf, layOutCsv } from "./csv.ts";
import { findHeader } from "./csv-header.ts";
import { fieldsOf } from "./fields.ts";
import { refuseForeign } from "./foreign.ts";
import { isUrlEncoded, itemHolders, readForm } from "./form.ts";
import { inflate } from "./inflate.ts";
import type { Payload } from "./items.ts";
import { ACCEPTED, layOut } from "./lay-out.ts";
import { FORM, isCsv, type MediaType, MULTIPART, mediaTypeOf, syntaxOf } from "./media-type.ts";
import { tooLarge } from "./read.ts";
import { startsAsJson } from "./scan.ts";
import { decodeText } from "./text.ts";

const UNSUPPORTED = refuse(
  "unsupported_media_type",
  `This Content-Type is not accepted. ${ACCEPTED}`,
);

/** Turns a body as sent into the payload to store. No item is parsed or validated here. */
export function decodeBody(bytes: Uint8Array, headers: Headers, source: Source): Result<Payload> {
  const inflated = inflate(bytes, headers.get("content-encoding"));
  if (!inflated.ok) return inflated;
  const type = mediaTypeOf(headers.get("content-type"));
  const payload = source.cloudEvents
    ? decodeCloudEvents(inflated.value, headers, type, source)
    : decodeItems(inflated.value, type, source);
  if (!payload.ok) return refuseForeign(inflated.value, type.essence === MULTIPART) ?? payload;
  if (!source.cloudEvents) return payload;
  return ok({ ...payload.value, layout: { ...payload.value.layout, cloudEvents: true } });
}

function decodeItems(bytes: Uint8Array, type: MediaType, source: Source): Result<Payload> {
  if (!syntaxOf(type) && !isCsv(type) && type.essence !== MULTIPART) return UNSUPPORTED;
  const decoded = decodeText(bytes, type.charset);
  if (!decoded.ok) return decoded;
  const text = decoded.value;
  if (type.charset !== "utf-8" && outgrowsLimit(text)) return tooLarge("As UTF-8, the body");
  if (type.essence === MULTIPART) return layOutForm(text, source, type.boundary);
  if (type.essence === FORM && isUrlEncoded(text)) return layOutForm(text, source);
  return layOutFile(text, type, source);
}

/** With no type to go by, a text is CSV if it is not JSON and has a header that the source knows. */
function layOutFile(text: string, type: MediaType, source: Source): Result<Payload> {
  if (isCsv(type)) return layOutCsv(text, source);
  const syntax = syntaxOf(type) ?? "unlabelled";
  const json = layOut(text, syntax, source.items);
  if (json.ok || syntax !== "unlabelled" || startsAsJson(text)) return json;
  return findHeader(text, headersOf(source))?.matches ? layOutCsv(text, source) : json;
}

function layOutForm(text: string, source: Source, boundary?: string): Result<Payload> {
  const fields = readForm(text, boundary);
  if (!fields.ok) return fields;
  const [holder, another] = itemHolders(fields.value);
  if (another) return refuse("invalid_body", "The form has several files or payloads. Send one.");
  if (!holder) {
    const names = new Set(fields.value.map(({ name }) => name));
    const columns = fieldsOf(source)
      .map(({ column }) => column)
      .filter(({ name, type, isList }) => names.has(name) && (type || isList));
    return ok({ text, layout: { kind: "form", columns, boundary }, itemCount: 1 });
  }
  const file = layOutFile(holder.value, mediaTypeOf(holder.fileType ?? null), source);
  // Of a URL-encoded form only the JSON is kept, which can then be read and searched as it is.
  if (!file.ok || boundary === undefined) return file;
  return ok({ ...file.value, text, layout: { ...file.value.layout, boundary } });
}

function decodeCloudEvents(
  bytes: Uint8Array,
  headers: Headers,
  type: MediaType,
  source: Source,
): Result<Payload> {
  if (isBinaryMode(headers, type)) {
    const event = toStructured(bytes, headers);
    if (!event.ok) return event;
    if (outgrowsLimit(event.value)) return tooLarge("In its structured form, the event");
    return layOut(event.value, "json");
  }
  const payload = decodeItems(bytes, type, source);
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
