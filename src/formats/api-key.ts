import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { decodeBase64Url, encodeBase64Url } from "hono/utils/encode";

// An API key is `sluice_<source>.<tenant in base64url>.<keyId>.<signature of all that>`. Senders
// keep their keys for years, so the recipe is fixed.

const KEY = /^(sluice_([\w-]+)\.([\w-]+)\.([\da-f-]{36}))\.([\da-f]{32})$/;

/** 128 bits. */
const SIGNATURE_DIGITS = 32;

export interface KeyClaims {
  keyId: string;
  source: string;
  tenant: string;
}

export function makeApiKey({ keyId, source, tenant }: KeyClaims, secret: string): string {
  const encoded = encodeBase64Url(utf8ToBytes(tenant).buffer).replace(/=+$/, "");
  const signed = `sluice_${source}.${encoded}.${keyId}`;
  return `${signed}.${signatureOf(signed, secret)}`;
}

/** What a key says of itself, which is true only if `makeApiKey` gives the same key for it. */
export function claimsOf(key: string): KeyClaims | undefined {
  const [, signed, source = "", encoded = "", keyId = ""] = KEY.exec(key) ?? [];
  // No base64 has this length, and decoding it would throw.
  if (!signed || encoded.length % 4 === 1) return undefined;
  return { keyId, source, tenant: new TextDecoder().decode(decodeBase64Url(encoded)) };
}

/** Tells which secret signed a key, and nothing about that secret. */
export function secretIdOf(secret: string): string {
  return signatureOf("secret id", secret).slice(0, 8);
}

function signatureOf(text: string, secret: string): string {
  const digest = hmac(sha256, utf8ToBytes(secret), utf8ToBytes(text));
  return bytesToHex(digest).slice(0, SIGNATURE_DIGITS);
}
