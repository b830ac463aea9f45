import { encodeBase64 } from "hono/utils/encode";
import { tryDecodeURIComponent } from "hono/utils/url";
import { ok, type Result, refuse } from "../base/errors.ts";
import { isRecord, parseJson, parseJsonToCopy, stringifyJson } from "../base/json.ts";
import { refuseFault } from "./lay-out.ts";
import { type MediaType, mediaTypeOf, syntaxOf } from "./media-type.ts";
import { scanJson } from "./scan.ts";
import { decodeText } from "./text.ts";

const REQUIRED_ATTRIBUTES = ["specversion", "id", "source", "type"];

const DATA_MEMBERS = ["data", "data_base64"];

/** `encodeBase64` needs 32 bytes of heap for each one. A multiple of three needs no padding. */
const BASE64_SLICE_BYTES = 3 * 4096;

/** The content type decides: a structured event may carry `ce-` headers too. */
export function isBinaryMode(headers: Headers, { essence }: MediaType): boolean {
  if (essence.startsWith("application/cloudevents")) return false;
  return REQUIRED_ATTRIBUTES.some((name) => headers.has(`ce-${name}`));
}

/** The structured form of a binary-mode event. JSON data is spliced in as it was sent. */
export function toStructured(bytes: Uint8Array, headers: Headers): Result<string> {
  const attributes = attributesOf(headers);
  const missing = REQUIRED_ATTRIBUTES.find((name) => !attributes[name]);
  if (missing) {
    return refuse("invalid_body", `A CloudEvent in binary mode needs the ce-${missing} header.`);
  }
  if (attributes.specversion !== "1.0") {
    return refuse("invalid_body", "ce-specversion must be 1.0.");
  }
  const head = JSON.stringify(attributes);
  if (bytes.length === 0) return ok(head);
  const data = dataMember(bytes, mediaTypeOf(headers.get("content-type")));
  return data.ok ? ok(`${head.slice(0, -1)},${data.value}}`) : data;
}

function attributesOf(headers: Headers): Record<string, string> {
  const attributes: Record<string, string> = {};
  for (const [header, value] of headers) {
    const name = header === "content-type" ? "datacontenttype" : /^ce-(\w+)$/.exec(header)?.[1];
    if (!name || DATA_MEMBERS.includes(name)) continue;
    const unquoted = /^"(.*)"$/.exec(value)?.[1]?.replace(/\\(.)/g, "$1") ?? value;
    attributes[name] = tryDecodeURIComponent(unquoted);
  }
  return attributes;
}

function dataMember(bytes: Uint8Array, type: MediaType): Result<string> {
  const isJson = type.essence === "" || syntaxOf(type) === "json";
  if (!isJson && !/^text\/|[/+]xml$/.test(type.essence)) {
    return ok(`"data_base64":"${toBase64(bytes)}"`);
  }
  const text = decodeText(bytes, type.charset);
  if (!text.ok) return text;
  if (!isJson) return ok(`"data":${JSON.stringify(text.value)}`);
  // Checked on its own, or a body could close the member and add attributes.
  const scan = scanJson(text.value);
  return scan.ok ? ok(`"data":${text.value}`) : refuseFault(text.value, scan);
}

function toBase64(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += BASE64_SLICE_BYTES) {
    text += encodeBase64(bytes.slice(at, at + BASE64_SLICE_BYTES).buffer);
  }
  return text;
}

/**
 * Drops what differs between the modes of one event, so that a copy in another mode is a duplicate
 * and not a conflict. Headers have only text and no null, and JSON is the default content type.
 */
export function canonicalCloudEvent(text: string): string {
  const event = scanJson(text).ok ? parseJson(text) : undefined;
  if (!isRecord(event)) return text;
  const { data } = parseJsonToCopy(text) as Record<string, unknown>;
  const members = Object.entries(event).flatMap(([name, value]) => {
    if (value === null) return [];
    if (name === "data") return [[name, data]];
    if (DATA_MEMBERS.includes(name) || typeof value === "object") return [[name, value]];
    if (name !== "datacontenttype") return [[name, String(value)]];
    const { essence } = mediaTypeOf(String(value));
    return essence === "application/json" ? [] : [[name, essence]];
  });
  return stringifyJson(Object.fromEntries(members));
}
