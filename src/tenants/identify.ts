import { ok, type Result, refuse } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import type { Auth, Presented } from "../define/auth.ts";
import type { Context } from "../engine/context.ts";
import { databaseOfId } from "../formats/id.ts";
import { isTenant, TENANT_RULE } from "../formats/tenant.ts";
import { keyIn, WRONG_KEY } from "../senders/api-keys.ts";
import { checkNotRevoked, MAX_LIST_AGE_MS } from "./keys.ts";
import { homeOf } from "./placement.ts";

const NO_TENANT = refuse(
  "unauthorized",
  `The request's credential names no tenant. ${TENANT_RULE}`,
);

/** Its revocation would be on record there too. */
const ISSUED_ELSEWHERE = refuse(
  "not_configured",
  "The API key is of another database than its tenant now has. Undo the change to `databases`.",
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
  if (databaseOfId(key.keyId) !== home.value.db.number) return ISSUED_ELSEWHERE;
  const live = await checkNotRevoked(home.value, key.keyId);
  return live.ok ? ok(tenant) : live;
}

/** For a request whose body took so long that its key's check no longer counts. */
export async function checkKeyAgain(
  home: Context,
  { auth, headers, checkedAt }: { auth: Auth; headers: Headers; checkedAt: number },
): Promise<Result<void>> {
  const isStale = home.now() - checkedAt > MINUTE_MS - MAX_LIST_AGE_MS;
  const key = auth.issuesKeys && isStale ? keyIn(headers) : undefined;
  return key ? checkNotRevoked(home, key.keyId) : ok(undefined);
}
