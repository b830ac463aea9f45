import { Readable } from "node:stream";
import { compare, judge } from "../compare.ts";
import { type FileOfReadings, fileOfReadings } from "../file-of-readings.ts";
import { post, until } from "../load.ts";
import { peakDuring, withInspectable } from "../peak-heap.ts";
import { ask, warmUp, withUsage, withWorker } from "../round.ts";
import { runtimeCpuSeconds } from "../runtime-cpu.ts";
import { type Settings, sized } from "../settings.ts";
import { list } from "../workloads.ts";

const VARIANTS = [
  ["NDJSON", "identity"],
  ["CSV", "gzip"],
];

const PIECE_BYTES = 64_000;

/** Each look collects garbage, which stops the Worker. Processing repeats itself, so few looks do. */
const HEAP_PAUSES_MS = { upload: 20, processing: 200 };

const KEY = "the-file";

/** Runs `work` for each variant, with the bucket and a way to make files of that variant. */
async function eachVariant(given: Settings, work) {
  const settings = { ...given, hasBucket: true };
  for (const [format, encoding] of settings.quick ? VARIANTS.slice(0, 1) : VARIANTS) {
    console.log(`\n${format}${encoding === "gzip" ? ", gzipped" : ""}`);
    await work(settings, (items) => fileOfReadings(sized(items, settings), format, encoding));
  }
}

/** A file of 100 MB and 1,000,000 readings, against its first tenth. One round, as it lasts minutes. */
export function files(given: Settings) {
  return eachVariant(given, async (settings, fileOf) => {
    const { small, large } = await compare(1, {
      small: () => time(settings, fileOf(100_000)),
      large: () => time(settings, fileOf(1_000_000)),
    });
    judge("Time per record, large ÷ small", large.usPerRecord / small.usPerRecord, { atMost: 1.3 });
    judge("CPU seconds of the upload", large.uploadCpuSeconds, { atMost: 30 });
    judge("Bytes read ÷ bytes stored", large.readOverStored, { atMost: 1.3 });
    judge("Most calls in an invocation", Math.max(large.uploadCalls, large.mostTurnCalls), {
      atMost: 1000,
    });
  });
}

/** The large file's memory. It has a run of its own, since the collections slow the Worker. */
export function fileHeap(given: Settings) {
  return eachVariant(given, async (settings, fileOf) => {
    for (const [phase, liveMB] of Object.entries(await liveHeap(settings, fileOf(1_000_000)))) {
      judge(`Live heap and buffers in MB, ${phase}`, liveMB, { atMost: 64 });
    }
  });
}

function time(settings: Settings, file: FileOfReadings) {
  return withWorker("sluice", settings, async (worker) => {
    await warmUp(worker, settings);
    const { bytesGot, bytesPut, puts, gets, d1Calls, rowsWritten, ...times } = await withUsage(
      worker,
      settings,
      async () => {
        const [start, cpuBefore] = [performance.now(), runtimeCpuSeconds()];
        await upload(worker, file);
        const acceptSeconds = (performance.now() - start) / 1000;
        const uploadCpuSeconds = runtimeCpuSeconds() - cpuBefore;
        await untilSucceeded(worker);
        return { acceptSeconds, uploadCpuSeconds, seconds: (performance.now() - start) / 1000 };
      },
    );
    await checkRows(worker, file);
    const mostCalls = await ask(worker, "most-calls");
    return {
      sentMB: file.body.length / 1e6,
      acceptSeconds: times.acceptSeconds,
      uploadCpuSeconds: times.uploadCpuSeconds,
      seconds: times.seconds,
      usPerRecord: (1e6 * times.seconds) / file.items,
      readOverStored: bytesGot / bytesPut,
      uploadCalls: mostCalls.fetch,
      mostTurnCalls: mostCalls.queue,
      ...{ puts, gets, d1Calls, rowsWritten },
    };
  });
}

function liveHeap(settings: Settings, file: FileOfReadings) {
  return withInspectable(settings, async (worker) => {
    const peakOf = (phase, work) => peakDuring(worker, work, { pauseMs: HEAP_PAUSES_MS[phase] });
    const peaks = {
      upload: await peakOf("upload", () => upload(worker, file)),
      processing: await peakOf("processing", () => untilSucceeded(worker)),
    };
    await checkRows(worker, file);
    return peaks;
  });
}

/**
 * The dearest way to send a file. With no declared length, Sluice holds 10 MiB before it knows that
 * this is one. With an Idempotency-Key, it hashes all of it.
 */
async function upload(worker, { body, contentType, encoding }: FileOfReadings) {
  const pieces = list(Math.ceil(body.length / PIECE_BYTES), (n) =>
    body.subarray(n * PIECE_BYTES, (n + 1) * PIECE_BYTES),
  );
  const url = new URL("/v1/ingest/readings", worker.url);
  const headers = { "content-encoding": encoding, "idempotency-key": KEY };
  const { statusCode } = await post(url, Readable.from(pieces), { contentType, headers });
  if (statusCode !== 202) throw new Error(`The file was answered with ${statusCode}.`);
}

function untilSucceeded(worker) {
  return until(async () => {
    const { results } = await worker.sql(`
      SELECT status FROM sluice_requests
      WHERE source = 'readings' AND idempotency_key = '${KEY}'`);
    // It is missing while it is held in the bucket.
    const status = results[0]?.status ?? "queued";
    if (["queued", "processing", "succeeded"].includes(status)) return status === "succeeded";
    throw new Error(`The file's request is ${status}.`);
  });
}

async function checkRows(worker, { proof, items }: FileOfReadings) {
  const [{ stored, correct }] = (await worker.sql(proof)).results;
  if (stored !== items || correct !== items) {
    throw new Error(`Of ${items} readings, ${stored} were stored, and ${correct} are right.`);
  }
}
