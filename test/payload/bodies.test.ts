import { Buffer } from "node:buffer";
import { deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { MAX_BODY_BYTES, MAX_DEPTH, MAX_ITEMS } from "../../src/base/limits.ts";
import type { Driver } from "../support/driver.ts";
import { startSluice } from "../support/harness.ts";

const READINGS = [
  { deviceId: "a", at: "2026-03-01T10:00:00Z", value: 1.5, label: 'café, "x" ]} &payload=+%' },
  { deviceId: "b", at: "2026-03-01T10:01:00Z", value: -2, label: null },
];
const ROWS = READINGS.map(({ deviceId, at, ...rest }) => ({
  device_id: deviceId,
  at: at.replace("Z", "+00:00"),
  ...rest,
}));

const ARRAY = JSON.stringify(READINGS);
const [FIRST, SECOND] = READINGS.map((reading) => JSON.stringify(reading));
const LINES = `${FIRST}\n${SECOND}\n`;
const HEADER = "deviceId,at,value,label";
const ROW_A = 'a,2026-03-01T10:00:00Z,1.5,"café, ""x"" ]} &payload=+%"';
const ROW_B = "b,2026-03-01T10:01:00Z,-2,";
const TABLE = `${HEADER}\n${ROW_A}\n${ROW_B}\n`;
const delimited = (delimiter: string) => TABLE.replace(/,(?! ")/g, delimiter);
const BOM = "\uFEFF";

const typed = (type: string) => ({ "content-type": type });
const JSON_TYPE = typed("application/json");
const NDJSON = typed("application/x-ndjson");
const CURL = typed("application/x-www-form-urlencoded");
const CSV = typed("text/csv");
const MULTIPART = typed("multipart/form-data; boundary=Edge");
const GZIP = { "content-encoding": "gzip" };
const DEFLATE = { "content-encoding": "deflate" };

const part = (content: string, type = "application/octet-stream") =>
  '--Edge\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n' +
  `Content-Type: ${type}\r\n\r\n${content}\r\n`;
const upload = (...parts: string[]) => `${parts.join("")}--Edge--\r\n`;

let sluice: Driver;
const rows = () => sluice.sql("SELECT device_id, at, value, label FROM readings ORDER BY 1, 2");

beforeAll(async () => {
  sluice = await startSluice();
});
beforeEach(() => sluice.sql("DELETE FROM readings"));

test.each([
  ["an array", ARRAY, JSON_TYPE],
  ["an envelope", JSON.stringify({ page: [1], records: READINGS }), JSON_TYPE],
  ["indented JSON with CRLF", JSON.stringify(READINGS, null, "\t").replaceAll("\n", "\r\n"), {}],
  ["JSON with a byte order mark", BOM + ARRAY, typed('Application/JSON; Charset="UTF-8"')],
  ["JSON under curl's default type", ARRAY, CURL],
  ["JSON with no type", Buffer.from(ARRAY), {}],
  ["JSON labelled as NDJSON", ARRAY, NDJSON],
  ["a form", String(new URLSearchParams({ other: "1", payload: ARRAY })), CURL],
  ["NDJSON", LINES, NDJSON],
  ["NDJSON with CRLF and blank lines", `\r\n${FIRST}\r\n \t\r\n${SECOND}`, NDJSON],
  ["NDJSON with CR", `${FIRST}\r${SECOND}\r`, typed("application/jsonl")],
  ["two marked files joined", `${BOM}${FIRST}\n${BOM}${SECOND}\n`, NDJSON],
  ["NDJSON under curl's default type", LINES, CURL],
  ["NDJSON with no type", Buffer.from(LINES), {}],
  ["NDJSON labelled as JSON", LINES, JSON_TYPE],
  ["Windows-1252", Buffer.from(ARRAY, "latin1"), typed("application/json; charset=windows-1252")],
  ["UTF-16", Buffer.from(BOM + LINES, "utf16le"), typed("text/plain; charset=utf-16")],
  ["objects with no separator", FIRST + SECOND, JSON_TYPE],
  ["NDJSON that lost its line ends", FIRST + SECOND, CURL],
  ["indented objects", READINGS.map((it) => JSON.stringify(it, null, 2)).join("\n"), NDJSON],
  ["CSV", TABLE, CSV],
  ["CSV under curl's default type", TABLE, CURL],
  ["CSV that Windows labels as Excel", TABLE, typed("application/vnd.ms-excel")],
  ["CSV from Excel", `${BOM}sep=;\n${delimited(";")};;;\n`.replaceAll("\n", "\r\n"), CSV],
  ["CSV with CR", TABLE.replaceAll("\n", "\r"), CSV],
  ["CSV with mixed line ends", `${HEADER}\r\n${ROW_A}\n${ROW_B}\r\n`, CSV],
  ["TSV", delimited("\t"), typed("text/tab-separated-values")],
  [
    "CSV with a title and empty rows",
    `Pumps, March\n\n,,,\n${HEADER}\n\n${ROW_A}\n \n${ROW_B}`,
    {},
  ],
  ["CSV with other spellings", TABLE.replace(HEADER, "Device ID, AT ,VALUE,_label"), CSV],
  ["CSV with padded cells", TABLE.replace("b,", ' "b" , ').replace("1.5", " +1.50 "), CSV],
  ["CSV with an unnamed index", `,${HEADER}\n0,${ROW_A}\n1,${ROW_B}\n`, CSV],
  ["gzipped CSV", gzipSync(TABLE), { ...CSV, ...GZIP }],
  ["an uploaded CSV file", upload(part(BOM + TABLE, "text/csv")), MULTIPART],
  ["an uploaded file of no type", upload(part(TABLE)), MULTIPART],
  ["an uploaded NDJSON file", upload(part(LINES)), MULTIPART],
  ["gzip", gzipSync(ARRAY), GZIP],
  ["two gzip files joined", Buffer.concat([gzipSync(`${FIRST}\n`), gzipSync(SECOND)]), GZIP],
  ["deflate", deflateSync(LINES), DEFLATE],
  ["deflate with no zlib header", deflateRawSync(ARRAY), DEFLATE],
])("%s gives the same rows", async (_form, body, headers) => {
  const { counts } = await sluice.ingest("readings", body, headers);
  expect(counts).toMatchObject({ received: 2, applied: 2 });
  expect(await rows()).toEqual(ROWS);
});

test("one object is one item", async () => {
  await sluice.ingest("readings", JSON.stringify(READINGS[0], null, 2));
  expect(await rows()).toEqual([ROWS[0]]);
});

test.each([
  ["[]", JSON_TYPE],
  ['{"records": []}', JSON_TYPE],
  ["\n", NDJSON],
])("the empty list %j succeeds with no items", async (body, headers) => {
  const receipt = await sluice.ingest("readings", body, headers);
  expect(receipt).toMatchObject({ status: "succeeded", counts: { received: 0 } });
});

test.each([
  [1, `${FIRST}\n\n{"deviceId":\n${SECOND}`, NDJSON],
  [0, `{"deviceId":\n${LINES}`, CURL],
  [2, `${LINES}{"dev`, CURL],
])("a broken line at index %i is rejected alone", async (index, body, headers) => {
  const receipt = await sluice.ingest("readings", body, headers);
  expect(receipt).toMatchObject({ status: "partial", errors: [{ index }] });
  expect(await rows()).toEqual(ROWS);
});

test("spellings of one instant make one row, and a doubtful time none", async () => {
  const times = [
    "2026-03-01T15:00:00+05:00",
    "2026-03-01T10:00:00Z",
    "2026-03-01 10:00:00.000z",
    "2026-02-30T10:00:00Z",
    "2026-03-01 10:00:00",
  ];
  const readings = times.map((at, value) => ({ deviceId: "a", at, value }));
  expect((await sluice.ingest("readings", readings)).errors).toMatchObject([
    { index: 3, pointer: "/at", message: expect.stringContaining("does not exist") },
    { index: 4, pointer: "/at", message: expect.stringContaining("no zone") },
  ]);
  expect(await rows()).toMatchObject([{ at: ROWS[0].at, value: 2 }]);
});

test("keys that are not UTF-8 never become one row", async () => {
  const readings = ["\xC01", "\xC11"].map((deviceId) => ({ ...READINGS[1], deviceId }));
  const body = Buffer.from(JSON.stringify(readings), "latin1");
  expect((await sluice.post("readings", body)).status).toBe(400);
  await sluice.ingest("readings", body, typed("application/json; charset=iso-8859-1"));
  expect(await rows()).toMatchObject([{ device_id: "À1" }, { device_id: "Á1" }]);
});

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
const megabyte = gzipSync(Buffer.alloc(2 ** 20, " "));
const endless = () => new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array(65_536)) });

test.each([
  ["no body", "", JSON_TYPE, "invalid_json", /empty/],
  [
    "a trailing comma",
    `[\n${FIRST},\n]`,
    JSON_TYPE,
    "invalid_json",
    /line 3, column 1: a trailing comma/,
  ],
  ["Python's NaN", '{"value": NaN}', JSON_TYPE, "invalid_json", /column 11: NaN/],
  ["a cut-off array", `[\n${FIRST},\n${SECOND}\n`, CURL, "invalid_json", /ends too soon/],
  ["JSON and then other text", `${FIRST}\noops`, JSON_TYPE, "invalid_json", /text follows/],
  ["cut-off objects", FIRST + SECOND.slice(0, -1), CURL, "invalid_json", /ends too soon/],
  ["a bare value", "42", JSON_TYPE, "invalid_body", /JSON object/],
  ["a list that is none", '{"records": {}}', JSON_TYPE, "invalid_body", /`records`/],
  ["a picture", "GIF89a", typed("image/gif"), "unsupported_media_type", /application\/json/],
  ["XML", "<a/>", typed("application/xml"), "unsupported_media_type", /is XML.*text\/csv/],
  ["XML with no type", '<?xml version="1.0"?><a/>', CURL, "unsupported_media_type", /is XML/],
  ["a workbook", Buffer.from("504b0304ff", "hex"), CSV, "unsupported_media_type", /Excel.*CSV/],
  ["an old workbook", Buffer.from("d0cf11e0a1", "hex"), {}, "unsupported_media_type", /Excel/],
  [
    "an uploaded workbook",
    upload(part("PK\x03\x04")),
    MULTIPART,
    "unsupported_media_type",
    /Excel/,
  ],
  ["two files", upload(part(TABLE), part(TABLE)), MULTIPART, "invalid_body", /several files/],
  ["a cut-off upload", part(TABLE), MULTIPART, "invalid_body", /cut off/],
  ["a field too many", "a=1&".repeat(1001), CURL, "too_large", /1000 fields/],
  [
    "CSV without a column",
    "at,deviceId\n1,2",
    CSV,
    "invalid_body",
    /line 1, has no column for value\./,
  ],
  [
    "CSV with no header",
    `${ROW_A}\n${ROW_B}`,
    CSV,
    "invalid_body",
    /no header.*deviceId, at, value/,
  ],
  ["CSV with a column twice", `${HEADER},Value\n`, CSV, "invalid_body", /Columns 3 and 5/],
  [
    "CSV with a row above its header",
    `${ROW_B}\n${TABLE}`,
    CSV,
    "invalid_body",
    /Line 1 may be data/,
  ],
  [
    "CSV with a shorter row above its header",
    `a,b,c\n${TABLE}`,
    CSV,
    "invalid_body",
    /Line 1 may be data/,
  ],
  ["CSV with two kinds of line end", `Title\r${TABLE}`, CSV, "invalid_body", /mixes CR and LF/],
  [
    "CSV whose header multiplies it",
    `${HEADER},${"x".repeat(30_000)}\n${"a\n".repeat(10_000)}`,
    CSV,
    "too_large",
    /header is too long/,
  ],
  [
    "XML in UTF-16",
    Buffer.from(`${BOM}<a/>`, "utf16le"),
    {},
    "unsupported_media_type",
    /This is XML/,
  ],
  ["CSV with an open quote", `${TABLE}c,"x\n${ROW_B}`, CSV, "invalid_body", /Line 4 has a quoted/],
  ["CSV that lost its line ends", HEADER + ROW_B, CURL, "invalid_body", /--data-binary/],
  ["an endless row", TABLE + ",".repeat(5_000_000), CSV, "invalid_body", /Line 4 .* 500,000/],
  ["a row too many", `${HEADER}\n${"a\n".repeat(MAX_ITEMS + 1)}`, CSV, "too_many_items", /100,000/],
  ["an object too many", "{}".repeat(MAX_ITEMS + 1), {}, "too_many_items", /100,000/],
  ["an unknown charset", ARRAY, typed("text/plain; charset=x"), "unsupported_media_type", /UTF-8/],
  ["undeclared UTF-16", Buffer.from(BOM + ARRAY, "utf16le"), {}, "invalid_body", /utf-16le/],
  ["unmarked UTF-16", Buffer.from(`${SECOND}\n`, "utf16le"), NDJSON, "invalid_json", /UTF-16/],
  ["a form that is not UTF-8", "payload=%22%C01%22", CURL, "invalid_body", /UTF-8/],
  ["Brotli", ARRAY, { "content-encoding": "br" }, "unsupported_media_type", /gzip or deflate/],
  ["undeclared gzip", gzipSync(ARRAY), {}, "invalid_body", /Content-Encoding/],
  ["cut-off gzip", gzipSync(LINES).subarray(0, -4), GZIP, "invalid_body", /cut off/],
  [
    "items after the end of deflate",
    Buffer.concat([deflateSync(LINES), deflateSync(LINES)]),
    DEFLATE,
    "invalid_body",
    /damaged/,
  ],
  ["gzip of a gigabyte", Buffer.concat(Array(1024).fill(megabyte)), GZIP, "too_large", /inflated/],
  ["an endless body", endless(), {}, "too_large", /10 MiB/],
  ["a byte too many", "[]".padEnd(MAX_BODY_BYTES + 1), {}, "too_large", /10 MiB/],
  ["an item too many", `[${"{},".repeat(MAX_ITEMS)}{}]`, {}, "too_many_items", /100,000/],
  ["a line too many", "{}\n".repeat(MAX_ITEMS + 1), NDJSON, "too_many_items", /100,000/],
  ["a level too many", nested(MAX_DEPTH + 1), {}, "too_deep", /64/],
  ["a line that is too deep", LINES + nested(100_000), NDJSON, "too_deep", /64/],
])("%s is refused with its cause, and not stored", async (_form, body, headers, code, cause) => {
  const countRequests = () => sluice.sql("SELECT count(*) FROM sluice_requests");
  const before = await countRequests();
  const response = await sluice.post("readings", body, headers);
  expect(String(response.status)).toMatch(/^4/);
  expect(await response.json()).toMatchObject({ code, detail: expect.stringMatching(cause) });
  expect(await countRequests()).toEqual(before);
});

test.each([
  ["size", gzipSync("[]".padEnd(MAX_BODY_BYTES)), GZIP],
  ["depth", nested(MAX_DEPTH), {}],
  ["items", "{}\n".repeat(MAX_ITEMS), NDJSON],
])("a body exactly at the limit of %s is accepted", async (_limit, body, headers) => {
  const fresh = await startSluice();
  expect((await fresh.post("readings", body, headers)).status).toBe(202);
});
