import { gzipSync } from "node:zlib";
import { list, START } from "./workloads.ts";

/** In either format, so a million readings make 100 MB. The label fills each line up to it. */
const LINE_BYTES = 100;

const READINGS_PER_DEVICE = 1000;

/** Added to each value, so that all have as many digits. */
const FIRST_VALUE = 1_000_000;

/** A label is its number times each of these, in hex. So it compresses no better than ids do. */
const FACTORS = [2654435761, 2246822519, 3266489917, 668265263, 374761393, 1540483477, 3432918353];

const FORMATS = {
  NDJSON: { contentType: "application/x-ndjson", head: "", lineOf: JSON.stringify },
  CSV: {
    contentType: "text/csv",
    head: "deviceId,at,value,label\n",
    lineOf: (reading) => Object.values(reading).join(),
  },
};

export interface FileOfReadings {
  body: Buffer;
  contentType: string;
  encoding: string;
  items: number;
  /** Counts all the file's rows as `stored`, and as `correct` those that have each column right. */
  proof: string;
}

export function fileOfReadings(items: number, format: string, encoding: string): FileOfReadings {
  const { contentType, head, lineOf } = FORMATS[format];
  const labelChars = LINE_BYTES - `${lineOf(readingOf(0, 0))}\n`.length;
  const text = Buffer.from(
    head + list(items, (n) => `${lineOf(readingOf(n, labelChars))}\n`).join(""),
  );
  const body = encoding === "gzip" ? gzipSync(text) : text;
  return { body, contentType, encoding, items, proof: proofOf(items, labelChars) };
}

function readingOf(n: number, labelChars: number) {
  const hex = FACTORS.map((factor) => ((n * factor) % 2 ** 32).toString(16).padStart(8, "0"));
  return {
    deviceId: `file-${String(Math.floor(n / READINGS_PER_DEVICE)).padStart(3, "0")}`,
    at: new Date(START + (n % READINGS_PER_DEVICE) * 60_000).toISOString().replace(".000", ""),
    value: FIRST_VALUE + n,
    label: hex.join("").padEnd(labelChars, "x").slice(0, labelChars),
  };
}

/** SQLite works out each row anew from its value. The key is unique, so no number counts twice. */
function proofOf(items: number, labelChars: number): string {
  const hex = FACTORS.map((factor) => `printf('%08x', n * ${factor} % ${2 ** 32})`).join(" || ");
  return `
    SELECT count(*) AS stored, total(
      n BETWEEN 0 AND ${items - 1}
      AND value = ${FIRST_VALUE} + n
      AND device_id = printf('file-%03d', n / ${READINGS_PER_DEVICE})
      AND unixepoch(at) = ${START / 1000} + n % ${READINGS_PER_DEVICE} * 60
      AND label = substr(${hex} || '${"x".repeat(labelChars)}', 1, ${labelChars})
    ) AS correct
    FROM (SELECT *, CAST(value AS integer) - ${FIRST_VALUE} AS n FROM readings)
    WHERE device_id GLOB 'file-*'`;
}
