import { ConfigError, demand, type Result } from "../base/errors.ts";
import { type Auth, secretNames, type Verifiable } from "../define/auth.ts";
import {
  blamingUrl,
  checkSignature,
  checkTimestamp,
  labelled,
  missingHeader,
  type Signing,
  sign,
  type TimestampUnit,
  timestampAt,
} from "./signature.ts";

type SignedText = (headers: Headers, request: { method: string; url: string }) => string;

interface HmacOptions {
  /** The header that holds the signature, or several with commas between. */
  header: string;
  /** Text ahead of the signature, such as `sha256=`. */
  prefix?: string;
  /** Default `hex`. */
  encoding?: Signing["encoding"];
  /** Default `SHA-256`. */
  hash?: Signing["hash"];
  /** A header with the time since 1970, which must be recent and is signed ahead of the body. */
  timestampHeader?: string;
  /** Default `seconds`. */
  timestampUnit?: TimestampUnit;
  /** The text that is signed ahead of the body. Default: the timestamp and a dot, if any. */
  preamble?: SignedText;
  /** The text that is signed after the body. */
  trailer?: SignedText;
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
  const { timestampUnit = "seconds" } = options;
  demand(
    ["seconds", "milliseconds"].includes(timestampUnit),
    '`timestampUnit` in hmac() must be "seconds" or "milliseconds".',
  );
  const signingOf = (request: Verifiable, key: string): Signing => {
    const { headers, body, method = "POST", url = "" } = request;
    const timestamp = timestampHeader && `${headers.get(timestampHeader)}.`;
    const preamble = options.preamble?.(headers, { method, url }) ?? timestamp;
    const trailer = options.trailer?.(headers, { method, url });
    return { key, preamble, body, trailer, encoding, hash };
  };
  return {
    scheme: "signature",
    secrets: secretNames(secret, options.previousSecret),
    async verify(request, key): Promise<Result<void>> {
      const { headers, now, url = "" } = request;
      const signatures = headers.get(header);
      if (!signatures) return missingHeader(header);
      if (timestampHeader) {
        const timestamp = headers.get(timestampHeader);
        if (!timestamp) return missingHeader(timestampHeader);
        const recent = checkTimestamp(timestamp, now, timestampUnit);
        if (!recent.ok) return recent;
      }
      const signing = signingOf(request, key);
      const verdict = await checkSignature(labelled(signatures.split(","), prefix), signing);
      return signing.preamble?.includes("://") ? blamingUrl(verdict, url) : verdict;
    },
    async sign(request, key) {
      const headers = new Headers(request.headers);
      if (timestampHeader) headers.set(timestampHeader, timestampAt(request.now, timestampUnit));
      headers.set(header, prefix + (await sign(signingOf({ ...request, headers }, key))));
      return { headers: Object.fromEntries(headers) };
    },
  };
}

/** One header of labelled entries, such as `t=1772359200,v1=…`. Any signature in it may match. */
interface EntryOptions {
  header: string;
  separator: string;
  timestampLabel: string;
  signatureLabel: string;
  /** What stands between the timestamp and the body in the signed text. */
  joiner: string;
}

/** A hex HMAC of a timestamp and the body, where one header holds both timestamp and signature. */
export function hmacInEntries(secrets: string[], options: EntryOptions): Auth {
  const { header, separator, timestampLabel, signatureLabel, joiner } = options;
  return {
    scheme: "signature",
    secrets,
    async verify({ headers, body, now }, key): Promise<Result<void>> {
      const entries = headers.get(header)?.split(separator);
      if (!entries) return missingHeader(header);
      const [timestamp = ""] = labelled(entries, timestampLabel);
      const recent = checkTimestamp(timestamp, now);
      if (!recent.ok) return recent;
      const offered = labelled(entries, signatureLabel);
      return checkSignature(offered, { key, preamble: timestamp + joiner, body, encoding: "hex" });
    },
    async sign({ body, now }, key) {
      const timestamp = timestampAt(now);
      const signature = await sign({ key, preamble: timestamp + joiner, body, encoding: "hex" });
      const entries = [timestampLabel + timestamp, signatureLabel + signature];
      return { headers: { [header]: entries.join(separator) } };
    },
  };
}
