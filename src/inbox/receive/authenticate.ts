import { ok, type Result } from "../../base/errors.ts";
import type { Answer, Presented } from "../../define/auth.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { type Body, readUpToLimit, tooLarge } from "../../payload/read.ts";
import { explainLimit } from "../../payload/source-limits.ts";
import type { Reservation } from "../../platform/bytes-in-flight.ts";
import { authorize, present } from "../../senders/authorize.ts";
import { askScheme } from "../../senders/handshake.ts";
import { identify } from "../../tenants/identify.ts";

export interface Received {
  name: string;
  source: Source;
  request: Request;
}

/** A request that only tested the URL, and was not stored. */
export interface Handshake {
  answer: Answer;
}

/** A token is checked before the body is read; a signature needs the body. */
export async function readAuthentic(
  context: Context,
  { name, source, request }: Received,
  room: Reservation,
): Promise<Result<{ tenant: string | null; body: Body } | Handshake>> {
  const { auth, publicUrl } = source;
  const tenantOf = (presented: Presented, secret: string): Promise<Result<string | null>> =>
    identify(context, { source: name, auth, presented, secret });
  const head = present(context, request, publicUrl);
  const early = auth.scheme === "signature" ? undefined : await authorize(context, auth, head);
  if (early?.ok === false) return early;
  const earlyTenant = early && (await tenantOf(head, early.value));
  if (earlyTenant?.ok === false) return earlyTenant;

  const read = await readUpToLimit(request, room);
  if (!read.ok) return read;
  const body = read.value;
  if (body.rest && !early) return explainLimit(tooLarge("The body"), source);
  const presented = { ...head, body: body.bytes, now: context.now() };
  const secret = early ?? (await authorize(context, auth, presented));
  if (!secret.ok) return secret;
  // A signed handshake is no tenant's.
  const answer = body.rest ? ok(undefined) : await askScheme(auth, presented, secret.value);
  if (!answer.ok) return answer;
  if (answer.value) return ok({ answer: answer.value });
  const tenant = earlyTenant ?? (await tenantOf(presented, secret.value));
  return tenant.ok ? ok({ tenant: tenant.value, body }) : tenant;
}
