import { ConfigError, type Result } from "../base/errors.ts";
import { type Auth, secretNames } from "../define/auth.ts";
import {
  checkSignature,
  checkTimestamp,
  labelled,
  missingHeader,
  type Signing,
} from "./signature.ts";

interface HmacOptions {
  /** The header that holds the signature, or several with commas between. */
  header: string;
  /** Text ahead of the signature, such as `sha256=`. */
  prefix?: string;
  /** Default `hex`. */
  encoding?: Signing["encoding"];
  /** Default `SHA-256`. */
  hash?: Signing["hash"];
  /** A header of epoch seconds, which must be recent and is signed ahead of the body. */
  timestampHeader?: string;
  /** The text that is signed ahead of the body. Default: the timestamp and a dot, if any. */
  preamble?(headers: Headers): string;
  previousSecret?: string;
}

/**
 * Takes an HMAC of the raw body, keyed with the secret's text.
 *
 * @example
 * source({ auth: hmac("ACME_SECRET", { header: "X-Acme-Signature" }), schema, handle });
 */
export function hmac(secret: string, options: HmacOptions): Auth {
  if (!options?.header) throw new ConfigError("hmac() needs `header`: where the signature is.");
  const { header, prefix = "", encoding = "hex", hash, timestampHeader } = options;
  return {
    scheme: "signature",
    secrets: secretNames(secret, options.previousSecret),
    async verify({ headers, body, now }, key): Promise<Result<void>> {
      const signatures = headers.get(header);
      if (!signatures) return missingHeader(header);
      let preamble = options.preamble?.(headers);
      if (timestampHeader) {
        const timestamp = headers.get(timestampHeader);
        if (!timestamp) return missingHeader(timestampHeader);
        const recent = checkTimestamp(timestamp, now);
        if (!recent.ok) return recent;
        preamble ??= `${timestamp}.`;
      }
      const offered = labelled(signatures.split(","), prefix);
      return checkSignature(offered, { key, preamble, body, encoding, hash });
    },
  };
}
