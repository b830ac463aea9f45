import { utf8ToBytes } from "@noble/hashes/utils.js";
import { auth as basicCredentials } from "hono/utils/basic-auth";
import { encodeBase64 } from "hono/utils/encode";
import { demand, ok, type Result, refuse } from "../base/errors.ts";
import {
  type Auth,
  isSameSecret,
  type Proof,
  secretNames,
  type TokenPlace,
  type Verifiable,
} from "../define/auth.ts";

/**
 * Takes HTTP Basic authentication. The secret's value is `user:password`.
 *
 * @example
 * source({ auth: basic("POSTMARK_LOGIN"), schema, handle });
 */
export function basic(secret: string, previousSecret?: string): Auth {
  const auth = tokenAt({ in: "basic" }, secretNames(secret, previousSecret));
  return {
    ...auth,
    // Some clients send their password only after this challenge.
    challenge: 'Basic realm="sluice", charset="UTF-8"',
    verify: async (request, login) =>
      login.includes(":")
        ? auth.verify(request, login)
        : refuse("not_configured", `The secret ${secret} must have the form user:password.`),
  };
}

/**
 * Takes a token as the whole value of a header.
 *
 * @example
 * source({ auth: headerToken("GITLAB_TOKEN", "X-Gitlab-Token"), schema, handle });
 */
export function headerToken(secret: string, header: string, previousSecret?: string): Auth {
  demand(/^[\w-]+$/.test(header ?? ""), "headerToken() needs the name of the header second.");
  return tokenAt({ in: "header", name: header }, secretNames(secret, previousSecret));
}

/**
 * Takes `?token=…`, from a sender that can be given only a URL.
 *
 * @example
 * source({ auth: urlToken("MAILCHIMP_TOKEN"), schema, handle });
 */
export function urlToken(secret: string, parameter = "token", previousSecret?: string): Auth {
  demand(/^[\w.-]+$/.test(parameter), "urlToken() takes the name of a query parameter second.");
  const auth = tokenAt({ in: "query", name: parameter }, secretNames(secret, previousSecret));
  return {
    ...auth,
    // Mailchimp and others try the URL with a GET before they save it.
    async handshake(request, token) {
      if (request.method !== "GET") return undefined;
      const verdict = await auth.verify(request, token);
      return verdict.ok ? { text: "" } : verdict;
    },
  };
}

function tokenAt(place: TokenPlace, secrets: string[]): Auth {
  const name =
    place.in === "basic"
      ? "Basic user and password"
      : `${place.in === "query" ? "query parameter" : "header"} ${place.name}`;
  return {
    scheme: "token",
    secrets,
    tokenPlace: place,
    async verify(request, expected): Promise<Result<void>> {
      const offered = offeredAt(place, request);
      if (offered.length === 0) return refuse("unauthorized", `Send the ${name}.`);
      for (const token of offered) if (await isSameSecret(expected, token)) return ok(undefined);
      return refuse("unauthorized", `Wrong value for the ${name}.`);
    },
    sign: async (_request, token) => proofOf(place, token),
  };
}

function offeredAt(place: TokenPlace, { headers, url = "" }: Verifiable): string[] {
  if (place.in === "basic") {
    const login = basicCredentials({ headers } as Request);
    return login ? [`${login.username}:${login.password}`] : [];
  }
  const token = (place.in === "header" ? headers : URL.parse(url)?.searchParams)?.get(place.name);
  if (!token) return [];
  // A "+" that was pasted into a URL as it is reads as a space.
  return place.in === "query" ? [token, token.replaceAll(" ", "+")] : [token];
}

/** A token in its place. With no place, it is a bearer token. */
export function proofOf(place: TokenPlace | undefined, token: string): Proof {
  if (!place) return { headers: { authorization: `Bearer ${token}` } };
  if (place.in === "basic") {
    return { headers: { authorization: `Basic ${encodeBase64(utf8ToBytes(token).buffer)}` } };
  }
  return { [place.in === "header" ? "headers" : "query"]: { [place.name]: token } };
}
