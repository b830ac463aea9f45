import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import type { SnapshotSettings } from "../../define/snapshot-options.ts";
import type { Context } from "../../engine/context.ts";
import { evaluateItems, itemsBetween, openRequest } from "../../engine/items.ts";
import type { Entry } from "../../engine/rules/decision.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import { newSnapshot } from "../../inbox/snapshot/state.ts";
import { decodeBody } from "../../payload/decode.ts";
import { keptHeaders } from "../../payload/new-requests.ts";
import { readBody } from "../../payload/read.ts";
import { readerOf, type TextReader } from "../../payload/reader.ts";
import { residentOf } from "../../platform/placements.ts";
import { findHome } from "../../tenants/placement.ts";

/** A trial counts as the latest request. This sorts above every `seq`, as a number and in a stamp. */
const LATEST_SEQ = Number.MAX_SAFE_INTEGER;

export interface TrialInput {
  source: string;
  tenant?: string;
  /** Its body and headers, as the sender would post them. No signature is checked. */
  request: Request;
}

/** A body that goes through a source's schema and handler, and is not stored. */
export interface Trial {
  /** The database that a real request would go to. */
  home: Context;
  source: string;
  itemCount: number;
  payload: TextReader;
  /** As it would begin, if the source's requests are snapshots. */
  snapshot?: { source: string; settings: SnapshotSettings; state: SnapshotState };
  /** Its items from `start` up to `end`. */
  evaluate(start: number, end: number): Promise<Entry[]>;
}

export async function openTrial(context: Context, input: TrialInput): Promise<Result<Trial>> {
  const { request } = input;
  const name = input.source.toLowerCase();
  const source = context.config.sources.get(name);
  if (!source) {
    const names = [...context.config.sources.keys()].join(", ");
    return refuse("unknown_source", `No source has this name. The sources are: ${names}.`);
  }
  const { tenant = null } = input;
  if (!source.takesReplies && Boolean(source.auth.tenantOf) !== (tenant !== null)) {
    const fault = tenant ? "This source has no tenants." : "Say which tenant sends this body.";
    return refuseField("invalid_request", "tenant", fault);
  }
  const home = await findHome(context, residentOf({ source: name, tenant }));
  if (!home.ok) return home;
  const body = await readBody(request);
  if (!body.ok) return body;
  const decoded = decodeBody(body.value, request.headers, source);
  if (!decoded.ok) return decoded;

  const { text, layout, itemCount } = decoded.value;
  const payload = readerOf(text, layout);
  const receivedAt = context.now();
  const origin = {
    id: "",
    source: name,
    tenant,
    receivedAt,
    headers: keptHeaders(source, request.headers),
  };
  const open = openRequest(origin, source, payload);
  const requests = new Map([[LATEST_SEQ, open]]);
  const settings = source.snapshot;
  return ok({
    home: home.value,
    source: name,
    itemCount,
    payload,
    snapshot: settings && {
      source: name,
      settings,
      state: newSnapshot(settings, open, LATEST_SEQ),
    },
    evaluate: (start, end) =>
      evaluateItems(requests, itemsBetween(LATEST_SEQ, start, end), receivedAt, {
        maxChars: Infinity,
      }),
  });
}
