import { ok, type Result, refuse } from "../base/errors.ts";
import type { Auth, Presented } from "../define/auth.ts";
import type { Context } from "../engine/context.ts";
import { isTenant, TENANT_RULE } from "../formats/tenant.ts";
import { keyIn, WRONG_KEY } from "../senders/api-keys.ts";
import { checkNotRevoked } from "./keys.ts";
import { homeOf } from "./placement.ts";

const NO_TENANT = refuse(
  "unauthorized",
  `The request's credential names no tenant. ${TENANT_RULE}`,
);

interface Authorized {
  source: string;
  auth: Auth;
  presented: Presented;
  /** The one with which `auth` has passed the request. */
  secret: string;
}

/** Whose an authorized request is. Null if its source has no tenants. */
export async function identify(
  context: Context,
  { source, auth, presented, secret }: Authorized,
): Promise<Result<string | null>> {
  if (!auth.tenantOf) return ok(null);
  const tenant = await auth.tenantOf(presented, secret);
  if (!isTenant(tenant)) return NO_TENANT;
  if (!auth.issuesKeys) return ok(tenant);
  const key = keyIn(presented.headers);
  if (key?.source !== source) return WRONG_KEY;
  const home = await homeOf(context, { kind: "tenant", name: tenant });
  if (!home.ok) return home;
  const live = await checkNotRevoked(home.value, key.keyId);
  return live.ok ? ok(tenant) : live;
}
