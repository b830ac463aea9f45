import {
  gapsOf,
  labelledCounts,
  NOTHING_FOUND,
  PHASE_LABELS,
  searchedOf,
} from "../../formats/erasure-words.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { follow } from "../client/follow.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { counted, moment, note, print, printFields, report } from "../terminal/output.ts";

type Erasure = AnswerOf<"GET /v1/admin/erasures/{erasureId}">;

/** An erasure may have a thousand. `--json` has them all. */
const SHOWN_HASHES = 3;

/** A search of many payloads says how far it is after each so many items. */
const ITEMS_PER_NOTE = 100_000;

interface ErasuresOptions extends ListOptions {
  wait: number;
}

export const erasuresCommand = clientCommand("erasures")
  .summary("list erasures, or follow one to its end")
  .description("Lists erasures, newest first. Given an id, it follows that one as `erase` does.")
  .argument("[erasureId]")
  .limitOption()
  .waitOption()
  .examples("sluice erasures", "sluice erasures ERASURE_ID --wait 0")
  .action(async (erasureId: string | undefined, options: ErasuresOptions) => {
    const client = new Client(options);
    if (erasureId === undefined) return list(client, options);
    report(options, await followErasure(client, erasureId, options.wait), showErasure);
  });

async function list(client: Client, options: ErasuresOptions): Promise<void> {
  const paging = { list: "erasures", limit: options.limit } as const;
  const page = await readPages(client, "GET /v1/admin/erasures", {}, paging);
  const rows = page.erasures.map((erasure) => ({
    started: moment(erasure.createdAt),
    erasure: erasure.erasureId,
    subjects: erasure.hashes.length,
    status: statusOf(erasure),
    reason: erasure.reason,
  }));
  report(options, page, () => printList("erasures", page, rows));
}

/** Waits for the erasure's end, or until it stands still, and sets the exit code by how it went. */
export async function followErasure(
  client: Client,
  erasureId: string,
  waitSeconds: number,
): Promise<Erasure> {
  let noted = "";
  const hasEnded = (erasure: Erasure): boolean => {
    if (erasure.status !== "running") return true;
    const progress = progressOf(erasure);
    if (progress !== noted && waitSeconds > 0) note(progress);
    noted = progress;
    return false;
  };
  const read = (): Promise<Erasure> =>
    client.call("GET /v1/admin/erasures/{erasureId}", { erasureId });
  const erasure = await follow(read, hasEnded, waitSeconds);
  const { status, searched } = erasure;
  if (status === "running") process.exitCode = EXIT.unfinished;
  else if (status === "failed" || gapsOf(searched).length > 0) process.exitCode = EXIT.trouble;
  return erasure;
}

function progressOf({ phase, waitsFor, error, searched }: Erasure): string {
  if (error) return `Its latest step failed, and will be tried again: ${error}`;
  if (waitsFor || !phase) return `It waits. ${waitsFor}`;
  const passed = Math.floor(searched.items / ITEMS_PER_NOTE) * ITEMS_PER_NOTE;
  const extent = phase === "search" && passed > 0 ? `, past ${counted(passed, "item")}` : "";
  return `It is ${PHASE_LABELS[phase]}${extent}.`;
}

export function showErasure(erasure: Erasure): void {
  const { hashes, searched, lifted } = erasure;
  const more = hashes.length > SHOWN_HASHES ? ` and ${hashes.length - SHOWN_HASHES} more` : "";
  printFields({
    Erasure: erasure.erasureId,
    Status: statusOf(erasure),
    Tenant: erasure.tenant,
    Waits: erasure.waitsFor,
    Error: erasure.error,
    Hashes: hashes.slice(0, SHOWN_HASHES).join(" ") + more,
    Lifted: lifted ? `for ${lifted} of ${counted(hashes.length, "subject")}` : null,
    Started: `${moment(erasure.createdAt)} by ${erasure.actor}: ${erasure.reason}`,
    Searched: searchedOf(searched),
  });
  const counts = labelledCounts(erasure.counts);
  if (Object.keys(counts).length > 0) {
    print("");
    printFields(counts);
  } else if (erasure.status === "finished") print("", NOTHING_FOUND);
  for (const gap of gapsOf(searched)) print("", gap);
}

function statusOf({ status, phase, waitsFor, error, searched }: Erasure): string {
  if (phase) return `${status}, ${error ? "failing" : waitsFor ? "waiting" : PHASE_LABELS[phase]}`;
  return status === "finished" && gapsOf(searched).length > 0 ? "finished, with gaps" : status;
}
