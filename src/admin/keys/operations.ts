import { changeSchema } from "../audit/change.ts";
import { operation } from "../operation.ts";
import { issuedKeySchema, issueKey, issueKeySchema, keyRefSchema } from "./keys.ts";
import { keyPageSchema, keyQuerySchema, listKeys } from "./list-keys.ts";
import { revokedKeySchema, revokeKey } from "./revoke-key.ts";

export const KEY_OPERATIONS = [
  operation("POST /v1/admin/keys", {
    name: "issueKey",
    summary: "Issue an API key for one tenant and source",
    body: issueKeySchema,
    answer: [issuedKeySchema, "The key, this once."],
    run: issueKey,
  }),
  operation("GET /v1/admin/keys", {
    name: "listKeys",
    summary: "List API keys, newest first",
    query: keyQuerySchema,
    answer: [keyPageSchema, "A page of keys, without their tokens."],
    run: listKeys,
  }),
  operation("POST /v1/admin/keys/{keyId}/revoke", {
    name: "revokeKey",
    summary: "Revoke an API key",
    params: keyRefSchema,
    body: changeSchema,
    answer: [revokedKeySchema, "It is refused everywhere within a minute."],
    run: revokeKey,
  }),
];
