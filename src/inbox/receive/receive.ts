import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { idWithTime } from "../../formats/objects.ts";
import { SPLIT_HEADER } from "../../formats/snapshot.ts";
import { withTenant } from "../../formats/tenant.ts";
import { keptHeaders, type NewRequest } from "../../payload/new-requests.ts";
import { deleteObjects } from "../../payload/write-objects.ts";
import type { Reservation } from "../../platform/bytes-in-flight.ts";
import { residentOf } from "../../platform/placements.ts";
import { checkKeyAgain } from "../../tenants/identify.ts";
import { homeOf } from "../../tenants/placement.ts";
import { type Handshake, type Received, readAuthentic } from "./authenticate.ts";
import { describeReuse, idempotencyKeyOf } from "./idempotency.ts";
import type { Intake } from "./intake.ts";
import { takePayload } from "./take-payload.ts";

export interface Accepted {
  requestId: string;
  /** Its Idempotency-Key was known, and `requestId` is that of the first request. */
  isRepeat: boolean;
}

/** A request that is ready to be committed, and the context of the database that it belongs in. */
interface Read {
  home: Context;
  entry: NewRequest;
}

/** Checks who sent a request and that it can be read, and commits it. Schemas run later. */
export function receive(
  context: Context,
  intakeOf: (home: Context) => Intake,
  received: Received,
): Promise<Result<Accepted | Handshake>> {
  const room = context.bytesInFlight.reserve(context);
  const receiving = readAndStore(context, intakeOf, received, room).finally(room.release);
  // Others may be waiting on its write, so it must outlive a sender that hangs up.
  context.defer(receiving.catch(() => {}));
  return receiving;
}

/** A function of its own, so that the body's bytes can be freed while its text is being stored. */
async function readRequest(
  context: Context,
  received: Received,
  room: Reservation,
): Promise<Result<Read | Handshake>> {
  const { name, source, request } = received;
  const checkedAt = context.now();
  const authentic = await readAuthentic(context, received, room);
  if (!authentic.ok) return authentic;
  if ("answer" in authentic.value) return ok(authentic.value);
  const { tenant, body } = authentic.value;
  if (source.snapshot && request.headers.has(SPLIT_HEADER)) {
    const detail =
      "Each request of this source deletes the rows that it lacks. Send the file as one.";
    return refuse("split_snapshot", detail);
  }
  const key = idempotencyKeyOf(request.headers);
  if (!key.ok) return key;
  const { headers } = request;
  const placed = await homeOf(context, residentOf({ source: name, tenant }));
  if (!placed.ok) return placed;
  const home = placed.value;
  const id = home.bucket ? idWithTime(home.newId(), home.now()) : home.newId();
  const hasKey = key.value !== null;
  const payload = await takePayload(home, {
    requestId: id,
    source,
    headers,
    body,
    hasKey,
    room,
  });
  if (!payload.ok) return payload;
  const live = await checkKeyAgain(home, { auth: source.auth, headers, checkedAt });
  if (!live.ok) return live;
  const entry = {
    ...payload.value,
    id,
    source: name,
    tenant,
    receivedAt: context.now(),
    headers: keptHeaders(source, headers),
    idempotencyKey: key.value && withTenant(key.value, tenant),
  };
  return ok({ home, entry });
}

async function readAndStore(
  context: Context,
  intakeOf: (home: Context) => Intake,
  received: Received,
  room: Reservation,
): Promise<Result<Accepted | Handshake>> {
  const read = await readRequest(context, received, room);
  if (!read.ok) return read;
  if ("answer" in read.value) return ok(read.value);
  const { home, entry } = read.value;
  // After a refusal its objects stay, since the write may yet land.
  const committed = await intakeOf(home).commit(home, entry);
  if (!committed.ok) return committed;

  const holder = committed.value;
  if (!holder || holder.id === entry.id) return ok({ requestId: entry.id, isRepeat: false });
  if (entry.objects) context.defer(deleteObjects(home, entry.objects));
  const reuse = describeReuse(holder, entry, received.source);
  if (reuse) return refuse("idempotency_key_reused", `${reuse} Give each request its own key.`);
  return ok({ requestId: holder.id, isRepeat: true });
}
