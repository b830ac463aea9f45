import { ok, type Result, refuse, shorten } from "../base/errors.ts";
import type { CallContent } from "../formats/delivery.ts";
import type { Payload } from "./items.ts";
import { layOut } from "./lay-out.ts";
import { mediaTypeOf } from "./media-type.ts";
import { scanJson } from "./scan.ts";
import { decodeText } from "./text.ts";

// A reply's payload is stored, and users' schemas describe it, so it may only gain members.

/** Room for a page of a hundred large records. A consumer holds up to six replies at once. */
export const MAX_REPLY_BYTES = 1024 * 1024;

const NO_CONTENT_STATUS = 204;

/** An answer, as far as its body was read. */
export interface Answer {
  status: number;
  headers: Headers;
  bytes: Uint8Array;
  end: "whole" | "over_limit" | "cut_off";
}

interface SentCall extends CallContent {
  key: string;
  destination: string;
  name: string | null;
  orderKey: string | null;
  memo: string | null;
}

/**
 * `{ call, status, body }`. A reply that cannot be used has the start of its `text` in the place of
 * `body`, and a `fault` in its layout. The fault never quotes it, since the sender can read that.
 */
export function replyPayload(call: SentCall, answer: Answer, listPath?: string): Payload {
  const head = { call: callJson(call), status: String(answer.status) };
  const body = bodyOf(answer);
  const payload = body.ok ? findItems(objectOf({ ...head, body: body.value }), listPath) : body;
  if (payload.ok) {
    return { ...payload.value, layout: { ...payload.value.layout, replyTo: call.key } };
  }
  const start = JSON.stringify(shorten(new TextDecoder().decode(answer.bytes)));
  return {
    text: objectOf(body.ok ? { ...head, body: body.value } : { ...head, text: start }),
    layout: { kind: "one", replyTo: call.key, fault: payload.detail },
    itemCount: 1,
  };
}

/** One JSON value, so that it cannot add a member beside `body`. Null for a 204, which has none. */
function bodyOf({ status, headers, bytes, end }: Answer): Result<string | null> {
  if (end === "cut_off") return unusable("was cut off, or did not end within the timeout");
  if (end === "over_limit") return unusable(`is over the limit of ${MAX_REPLY_BYTES} bytes`);
  if (status === NO_CONTENT_STATUS) return ok(null);
  const text = decodeText(bytes, mediaTypeOf(headers.get("content-type")).charset);
  if (!text.ok) return unusable("is not text in UTF-8, or in the charset that it names");
  if (text.value.trim() === "") return unusable("is empty");
  const scan = scanJson(text.value);
  if (scan.ok) return text;
  return unusable(scan.reason === "too_deep" ? "is nested too deeply" : "is not JSON");
}

function findItems(text: string, listPath: string | undefined): Result<Payload> {
  const payload = layOut(text, "json", listPath);
  const lacksList = listPath !== undefined && payload.ok && payload.value.layout.kind === "one";
  return lacksList ? unusable(`has no list at \`${listPath}\``) : payload;
}

function unusable(cause: string): Result<never> {
  return refuse("invalid_body", `The reply ${cause}. Resend the delivery to get another.`);
}

function callJson(call: SentCall): string {
  const { key, destination, name, orderKey, method, format, body, memo } = call;
  const [segments = "", search = ""] = call.path?.split("?") ?? [];
  const path = segments.split("/").slice(1).map(decodeURIComponent);
  const plain = { key, destination, name, orderKey, method, path, query: fieldsOf(search) };
  return objectOf({
    ...Object.fromEntries(Object.entries(plain).map(([it, value]) => [it, JSON.stringify(value)])),
    body: format === "form" ? JSON.stringify(fieldsOf(body)) : body || null,
    memo,
  });
}

/** A name that repeats has a list. */
function fieldsOf(encoded: string): Record<string, string | string[]> {
  const byName = Map.groupBy(new URLSearchParams(encoded), ([name]) => name);
  return Object.fromEntries(
    [...byName].map(([name, fields]) => {
      const values = fields.map(([, value]) => value);
      return [name, values.length > 1 ? values : (values[0] ?? "")];
    }),
  );
}

/** Joins members that are JSON already, so their numbers keep every digit. Null ones are left out. */
function objectOf(members: Record<string, string | null>): string {
  const present = Object.entries(members).filter(([, json]) => json !== null);
  return `{${present.map(([name, json]) => `"${name}":${json}`).join(",")}}`;
}
