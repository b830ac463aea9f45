import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, type RefusalCode } from "../../base/errors.ts";
import { isRecord, parseJson, stringifyJson } from "../../base/json.ts";
import { MAX_BODY_BYTES } from "../../base/limits.ts";
import { retryAfterMs } from "../../base/retry-after.ts";
import { MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { CommandError, EXIT } from "../exit.ts";
import { duration, note, plain } from "../terminal/output.ts";
import { type Deployment, type DeploymentOptions, findDeployment } from "./deployment.ts";
import type { AnswerOf, Exact, InputOf, Route } from "./routes.ts";

/** Time to move 10 MiB over a slow line. A file gets it again for each 10 MiB that it has. */
const TIMEOUT_MS = 2 * MINUTE_MS;

/** An operator is waiting for a read, so it is retried only briefly. */
const READ_RETRY_DELAYS_MS = [500, 2 * SECOND_MS];

/** Two minutes in all, which is longer than a deploy or a restart of the database. */
const WRITE_RETRY_DELAYS_MS = [1, 2, 4, 8, 15, 30, 60].map((seconds) => seconds * SECOND_MS);

/** If the server asks for a longer pause, the command fails instead of waiting. */
const MAX_RETRY_AFTER_MS = 5 * MINUTE_MS;

const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];

export interface ClientOptions extends DeploymentOptions {
  json?: boolean;
}

export interface CallOptions {
  /** Text or a file to send as it is, to a route that takes items. */
  body?: string | Blob;
  /** The file into which a 2xx answer's body streams. The response is then returned without it. */
  saveTo?: string;
  headers?: Record<string, string>;
  /** Parameters that are not the route's own, such as a token. */
  query?: Record<string, string>;
  /** Default: the admin token. Null sends none. */
  token?: string | null;
  /** Says that the call is safe to repeat, and worth two minutes of trying. */
  persist?: boolean;
  /** Called before each further try. */
  onRetry?: () => void;
  /** Says that a problem document with this member is an answer too. */
  answeredBy?: string;
}

interface Call extends CallOptions {
  method: string;
  /** With the query. */
  path: string;
}

/** A call that was refused, or had no usable answer. */
export class CallError extends CommandError {
  /** The `code` of the problem document, if Sluice sent one. */
  code: RefusalCode | undefined;
  /** The least pause before another try. Undefined if that would not help. */
  retryAfterMs: number | undefined;

  constructor(message: string, facts: { code?: RefusalCode; retryAfterMs?: number } = {}) {
    super(plain(message));
    this.code = facts.code;
    this.retryAfterMs = facts.retryAfterMs;
  }
}

export class Client {
  readonly url: string;
  readonly secrets: Deployment["secrets"];
  readonly adminToken: string | undefined;
  #hasAnswered = false;
  readonly #unreachable = new Set<string>();

  constructor(options: DeploymentOptions) {
    ({ url: this.url, secrets: this.secrets } = findDeployment(options));
    this.adminToken = process.env.SLUICE_ADMIN_TOKEN?.trim() || this.secrets.ADMIN_TOKEN;
  }

  /** Calls a route, and returns the answer's JSON with big integers exact. */
  async call<Called extends Route, Given extends InputOf<Called>>(
    route: Called,
    input: Exact<Given, Called>,
    options?: CallOptions,
  ): Promise<AnswerOf<Called>> {
    const text = await (await this.fetch<Called, Given>(route, input, options)).text();
    let answer: unknown;
    try {
      answer = parseJson(text);
    } catch {
      throw new CallError(`${this.url} did not answer in JSON. Is that the URL of Sluice?`);
    }
    this.#noteUnreachable(answer as { unreachable?: string[] });
    return answer as AnswerOf<Called>;
  }

  /** Here, so that no command can show a part as the whole. */
  #noteUnreachable({ unreachable = [] }: { unreachable?: string[] }): void {
    for (const name of unreachable.filter((one) => !this.#unreachable.has(one))) {
      this.#unreachable.add(name);
      note(`No answer came from the database ${name}, so this leaves out what is there.`);
      process.exitCode = EXIT.trouble;
    }
  }

  /** A 2xx answer, read to its end. Anything else is a `CallError`. */
  async fetch<Called extends Route, Given extends InputOf<Called>>(
    route: Called,
    input: Exact<Given, Called>,
    options: CallOptions = {},
  ): Promise<Response> {
    const call = callOf(route, input, options);
    const isRead = call.method === "GET";
    const delays = call.persist ? WRITE_RETRY_DELAYS_MS : isRead ? READ_RETRY_DELAYS_MS : [];
    for (let attempt = 0; ; attempt++) {
      const answer = await this.#attempt(call);
      if (answer instanceof Response) return answer;
      const pauseMs = Math.max(answer.retryAfterMs ?? Infinity, delays[attempt] ?? Infinity);
      if (pauseMs > MAX_RETRY_AFTER_MS) throw answer;
      note(`${answer.message} Trying again in ${duration(pauseMs)}.`);
      await sleep(pauseMs);
      call.onRetry?.();
    }
  }

  async #attempt(call: Call): Promise<Response | CallError> {
    const request = this.#request(call);
    const fileBytes = call.body instanceof Blob ? call.body.size : 0;
    const timeoutMs = Math.ceil(TIMEOUT_MS * (1 + fileBytes / MAX_BODY_BYTES));
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(new Error("given up due to timeout")), timeoutMs);
    try {
      const response = await fetch(request, { signal: stop.signal });
      if (response.ok && call.saveTo) return await this.#save(response, call.saveTo, timer);
      const body = await response.arrayBuffer();
      this.#hasAnswered = true;
      if (!response.ok) {
        const text = Buffer.from(body).toString();
        const isAnswer = call.answeredBy && call.answeredBy in (problemIn(text) ?? {});
        if (!isAnswer) return this.#refusal(response, text);
      }
      return new Response(body.byteLength > 0 ? body : null, response);
    } catch (error) {
      const message = `No answer from ${this.url} (${messageOf(error) || "connection refused"}).`;
      // A server that has never answered is more likely stopped or misspelled than restarting.
      if (!this.#hasAnswered && !isCutOff(error)) return new CallError(`${message} Is it running?`);
      const mayHaveActed = call.method !== "GET" && !call.persist;
      const advice = mayHaveActed ? " It may have acted: see `sluice audit`." : "";
      return new CallError(message + advice, { retryAfterMs: 0 });
    } finally {
      clearTimeout(timer);
    }
  }

  /** A download may take any time, as long as it moves. */
  async #save(
    response: Response,
    path: string,
    timer: NodeJS.Timeout,
  ): Promise<Response | CallError> {
    let bytes = 0;
    async function* chunks(): AsyncGenerator<Uint8Array> {
      for await (const chunk of response.body ?? []) {
        timer.refresh();
        bytes += chunk.length;
        yield chunk;
      }
    }
    try {
      await pipeline(chunks, createWriteStream(path));
      return new Response(null, response);
    } catch (error) {
      const done = `${bytes.toLocaleString("en-US")} bytes`;
      const message = `The download from ${this.url} broke off after ${done} (${messageOf(error)}).`;
      return new CallError(message, { retryAfterMs: 0 });
    }
  }

  #request(call: Call): Request {
    const { method, path, body, token = this.#requireAdminToken() } = call;
    const headers = new Headers(body === undefined ? {} : { "content-type": "application/json" });
    const given = { ...(token && { authorization: `Bearer ${token}` }), ...call.headers };
    // Only a declared length shows that a download was cut off, and compression would remove it.
    if (call.saveTo) headers.set("accept-encoding", "identity");
    for (const [name, value] of Object.entries(given)) {
      // The error that `Headers` would throw quotes the token.
      if (/[^ -~]/.test(value)) throw new CommandError("The token is not one line of ASCII.");
      headers.set(name, value);
    }
    return new Request(this.url + path, { method, body, redirect: "manual", headers });
  }

  #requireAdminToken(): string {
    if (this.adminToken) return this.adminToken;
    throw new CommandError(
      `No admin token for ${this.url}. Set SLUICE_ADMIN_TOKEN, or pass --env-file with a file ` +
        "that has ADMIN_TOKEN, such as .env.deployed.",
    );
  }

  #refusal({ status, headers }: Response, text: string): CallError {
    if (status < 400) {
      const place = headers.get("location")?.split("?")[0] ?? "another place";
      return new CallError(`${this.url} redirects to ${place}. Give the final URL with --url.`);
    }
    const isTransient = TRANSIENT_STATUSES.includes(status);
    const pauseMs = isTransient ? retryAfterMs(headers.get("retry-after"), Date.now()) : undefined;
    const problem = problemIn(text);
    if (!problem) {
      const doubt = isTransient ? "" : " Is that the URL of Sluice?";
      return new CallError(`${this.url} answered HTTP ${status}.${doubt}`, {
        retryAfterMs: pauseMs,
      });
    }
    const { code, detail } = problem;
    return new CallError(`${detail} (${status} ${code}, from ${this.url})`, {
      code,
      retryAfterMs: code === "not_configured" ? undefined : pauseMs,
    });
  }
}

/** Puts each field in its place: the path if it names the field, or else the body or the query. */
function callOf(route: Route, input: object, options: CallOptions): Call {
  const [method = "", template = ""] = route.split(" ");
  const fields = new Map(Object.entries(input));
  const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = fields.get(name);
    fields.delete(name);
    // Encoded, so that a value cannot add a segment or a query.
    return encodeURIComponent(value);
  });
  if (fields.size > 0 && method === "POST" && options.body === undefined) {
    return { ...options, method, path, body: stringifyJson(Object.fromEntries(fields)) };
  }
  const query = new URLSearchParams(options.query);
  for (const [name, value] of fields) {
    for (const each of [value ?? []].flat()) query.append(name, String(each));
  }
  return { ...options, method, path: query.size > 0 ? `${path}?${query}` : path };
}

function isCutOff(error: unknown): boolean {
  return /other side closed|ECONNRESET|EPIPE|terminated|due to timeout/.test(messageOf(error));
}

function problemIn(text: string): { code: RefusalCode; detail: string } | undefined {
  try {
    const body: unknown = JSON.parse(text);
    if (!isRecord(body) || typeof body.detail !== "string" || !body.code) return undefined;
    return { ...body, code: body.code as RefusalCode, detail: body.detail };
  } catch {
    return undefined;
  }
}
