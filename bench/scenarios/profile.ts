import { mkdirSync, writeFileSync } from "node:fs";
import { inspect } from "../inspector.ts";
import { median } from "../load.ts";
import { run, scriptOf, warmUp, withWorker } from "../round.ts";
import { SCRATCH_FOLDER, type Settings } from "../settings.ts";
import { burstWorkload } from "./burst.ts";

const SAMPLE_MICROSECONDS = 500;
const TOP_FUNCTIONS = 30;

/** The comment with which the bundler starts each file. */
const FILE_COMMENT = /^\/\/ (\S+\.[cm]?[jt]sx?)$/;

/** A CPU profile of one burst. It covers the Worker's isolate, so not SQLite or the queue. */
export async function profile(settings: Settings) {
  const [contender] = settings.contenders;
  const record = async (worker) => {
    await warmUp(worker, settings);
    const inspector = await inspect(worker);
    await inspector.call("Profiler.enable");
    await inspector.call("Profiler.setSamplingInterval", { interval: SAMPLE_MICROSECONDS });
    await inspector.call("Profiler.start");
    await run(worker, burstWorkload(settings));
    const { profile } = await inspector.call("Profiler.stop");
    inspector.close();
    return profile;
  };
  const recorded = await withWorker(contender, settings, record, { inspectorPort: 0 });

  printSelfTimes(recorded, scriptOf(contender).split("\n"));
  const file = `${SCRATCH_FOLDER}/${contender}.cpuprofile`;
  mkdirSync(SCRATCH_FOLDER, { recursive: true });
  writeFileSync(file, JSON.stringify(recorded));
  console.log(`Chrome's DevTools can open ${file}.`);
}

/** Counts samples. The gaps between them include time when the isolate was not running. */
function printSelfTimes({ nodes, samples, timeDeltas, startTime, endTime }, lines: string[]) {
  const names = new Map(nodes.map(({ id, callFrame }) => [id, nameOf(callFrame, lines)]));
  const sampleMs = median(timeDeltas) / 1000;
  const top = [...Map.groupBy(samples, (id) => names.get(id))]
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, TOP_FUNCTIONS);
  const sampledMs = Math.round(samples.length * sampleMs);
  console.log(`Sampled ${sampledMs} ms of ${Math.round((endTime - startTime) / 1000)} ms.`);
  for (const [name, { length }] of top) {
    const ms = (length * sampleMs).toFixed(0);
    const percent = ((100 * length) / samples.length).toFixed(1);
    console.log(`${ms.padStart(6)} ms ${percent.padStart(5)}%  ${name}`);
  }
}

function nameOf({ functionName, url, lineNumber }, lines: string[]): string {
  const name = functionName || "(anonymous)";
  const isInBundle = url !== "" && !/^(cloudflare|node)(-internal)?:/.test(url);
  if (!isInBundle) return `${name}  ${url}`;
  const start = lines.findLastIndex((line, at) => at <= lineNumber && FILE_COMMENT.test(line));
  const file = lines[start]?.match(FILE_COMMENT)[1] ?? "bundle";
  // The offset tells a file's anonymous functions apart.
  return `${name}  ${file} +${lineNumber - start}`;
}
