// How a tenant enters the keys that are stored. Without a tenant, each key stays as it is.

/** It is part of an API key, which must fit a header. */
export const MAX_TENANT_CHARS = 100;

export const TENANT_RULE = `A tenant is text of 1 to ${MAX_TENANT_CHARS} characters, with no control character and no space at either end.`;

export function isTenant(value: unknown): value is string {
  if (typeof value !== "string" || value === "" || value.length > MAX_TENANT_CHARS) return false;
  return value.isWellFormed() && value === value.trim() && !/\p{Cc}/u.test(value);
}

/** For a key that is text. Neither a tenant nor a header can hold a line break. */
export function withTenant(key: string, tenant: string | null | undefined): string {
  return tenant ? `${tenant}\n${key}` : key;
}

/** The key as it was given. */
export function withoutTenant<Key extends string | null>(stored: Key, tenant: string | null): Key {
  return (stored && tenant ? stored.slice(tenant.length + 1) : stored) as Key;
}

/** For a key that is a JSON list of texts and numbers: `["paid","7",{"tenant":"acme"}]`. */
export function listWithTenant(list: string, tenant: string | null | undefined): string {
  return tenant ? `${list.slice(0, -1)},${JSON.stringify({ tenant })}]` : list;
}

/** The parts of a business key as they were given. */
export function listWithoutTenant(stored: string): string[] {
  return (JSON.parse(stored) as unknown[]).filter((part) => typeof part === "string");
}
