import type { WorkerOptions } from "../../src/sluice.ts";
import { type Call, type CallMatcher, inserts, nameOf, writes } from "../support/calls.ts";
import { START, startSluice } from "../support/harness.ts";
import { APP_SECRETS, APP_TABLES, appOf } from "./app.ts";
import { BUCKET_CALL_MS, BucketWitness } from "./bucket-witness.ts";
import { Clock, MINUTE, SECOND } from "./clock.ts";
import { commitsErasure } from "./erasures.ts";
import { type Fault, NO_FAULTS } from "./faults.ts";
import type { Random } from "./random.ts";
import type { SentPost } from "./senders.ts";
import { Spells } from "./spells.ts";
import type { TenantPost } from "./tenants.ts";
import { WITNESS_TABLES } from "./witness.ts";

export const INJECTED_ERROR = "D1_ERROR: Network connection lost.";

export const INJECTED_BUCKET_ERROR = "We encountered an internal error. Please try again. (10001)";

export const FOREIGN_KEY_ROLLBACKS = "transactions rolled back for a foreign key";

/** Then the queue gives up on a consumer and sends its batch again, though it may yet wake. */
const CONSUMER_TIMEOUT = 2 * MINUTE;

/** A call that reached a destination. `answer` is the number in its 200, if it got one. */
interface OutsideCall {
  destination: string;
  path: string;
  key: string;
  body: string;
  acted: boolean;
  answer?: number;
}

/** The real Worker on an empty D1, amid a network, queues and destinations that obey the seed. */
export class World {
  clock = new Clock();
  faults = NO_FAULTS;
  /** Every step, in order. Two runs of one seed have the same. */
  trace: string[] = [];
  /** How often each thing of note happened, which shows what a run has put to the test. */
  tally: Record<string, number> = {};
  /** What the actors threw. */
  errors: unknown[] = [];
  posts: SentPost[] = [];
  /** Those that senders asked for in mid-run. */
  receiptsSeen: { askedFor: string; receipt }[] = [];
  /** What operators asked for. One that was not confirmed may have been done all the same. */
  resubmits: { requestId: string; index: number; edit?: string; isConfirmed: boolean }[] = [];
  discards: { kind: string; name: string; cause: string }[] = [];
  verdicts: { requestId: string; verdict: string }[] = [];
  erasures: { subjects: string[] }[] = [];
  tenantPosts: TenantPost[] = [];
  /** The keys that are being issued or revoked. */
  tenantWork = 0;
  hasBug = true;
  /** The sources whose database the newest isolate has looked up. */
  placedSources = new Set<string>();
  spells = new Spells();
  /** Undefined if the Worker has no bucket. */
  bucket: BucketWitness;
  calls: OutsideCall[] = [];
  random: Random;
  settings: Partial<WorkerOptions>;
  sluice;
  #hasBucket: boolean;
  #direct;
  #watchers = new Set<{ matches: CallMatcher; wake(): void }>();

  constructor(random: Random, settings: Partial<WorkerOptions>, { hasBucket = false } = {}) {
    this.#hasBucket = hasBucket;
    this.random = random;
    this.settings = settings;
  }

  /** `failure` is the first thing that the story or an actor threw, or null. */
  async run(story: () => Promise<void>) {
    const { random } = this;
    const { sleep, startTimer } = this.clock;
    this.sluice = await startSluice(appOf(this.settings, this), {
      tables: [...APP_TABLES, ...WITNESS_TABLES],
      secrets: APP_SECRETS,
      hasBucket: this.#hasBucket,
      platform: { sleep, startTimer, newId: () => random.uuid(), random: () => random.next() },
    });
    const { sluice } = this;
    if (sluice.bucket)
      this.bucket = new BucketWitness(sluice.bucket, this.settings.databases ? 1 : 0);
    const push = sluice.queues.push.bind(sluice.queues);
    this.#direct = { ...sluice };
    for (const name of ["sql", "objects"]) {
      this.#direct[name] = sluice[name].bind(sluice);
      sluice[name] = (...input) => this.inspect((direct) => direct[name](...input));
    }
    sluice.queues.push = (...message) => this.#enqueue(push, ...message);
    sluice.intercept = (call, proceed) => this.#call(call, proceed);
    sluice.outbound = (request) => this.#answer(request);
    await this.clock.run(sluice, story).catch((error) => this.errors.push(error));
    const failure = this.errors.length > 0 ? String(this.errors[0]) : null;
    return { failure, tally: this.tally, trace: this.trace };
  }

  /** Starts an actor, which runs beside all others. */
  spawn(delayMs: number, actor: () => Promise<unknown>): void {
    this.clock.startTimer(delayMs, () => void actor().catch((error) => this.errors.push(error)));
  }

  /** Reads the tables and the bucket at one instant, with no faults. */
  inspect<Result>(read: (direct) => Promise<Result>): Promise<Result> {
    return this.clock.callAfter(0, () => read(this.#direct));
  }

  /** The rows of every database. */
  sqlEverywhere(query: string) {
    return this.inspect(async ({ databases }) => {
      const answers = Object.values(databases).map((one) => one.prepare(query).all());
      return (await Promise.all(answers)).flatMap(({ results }) => results);
    });
  }

  async spooledKeys(): Promise<string[]> {
    return this.bucket
      ? (await this.sluice.objects()).filter((key) => key.includes("/spool/"))
      : [];
  }

  /** Starts a new isolate. Invocations of the old one run on beside it. */
  redeploy(): void {
    this.log("deploy");
    this.placedSources = new Set();
    this.sluice.deploy(appOf(this.settings, this));
  }

  /** Waits until such a call has taken effect, whatever its caller learns of that. */
  nextCommit(matches: CallMatcher): Promise<void> {
    return new Promise((wake) => this.#watchers.add({ matches, wake }));
  }

  log(step: string): void {
    this.trace.push(`${((this.sluice.now - START) / SECOND).toFixed(3).padStart(10)} ${step}`);
  }

  count(what: string): void {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  async #call(call: Call, proceed: () => Promise<unknown>): Promise<unknown> {
    const fault = this.faults.ofCall(call);
    const name = `${call.database === "DB_2" ? "DB_2 " : ""}${nameOf(call)}`;
    this.count("calls");
    if (fault?.kind === "crash" && inserts("sluice_requests")(call)) {
      this.count("group commit leaders killed");
    }
    if (fault?.kind === "crash" && commitsErasure(call)) this.count("crashes in mid-erasure");
    this.bucket?.noteStart(call, this.sluice.now);
    if (fault?.when === "before") await this.#suffer(fault, call);
    await this.#outlastSpells(call);
    try {
      const latencyMs = this.random.int(1, call.bucket ? BUCKET_CALL_MS : 40);
      return await this.clock.callAfter(latencyMs, async () => {
        this.log(name);
        const answer = await proceed();
        await this.bucket?.noteEffect(call);
        for (const watcher of this.#watchers) {
          if (watcher.matches(call) && this.#watchers.delete(watcher)) watcher.wake();
        }
        return answer;
      });
    } catch (error) {
      this.log(`  rolled back: ${error.message}`);
      this.count("transactions rolled back");
      const isOrphan = writes("lines")(call) && error.message.includes("FOREIGN KEY");
      if (isOrphan) this.count(FOREIGN_KEY_ROLLBACKS);
      throw error;
    } finally {
      if (fault?.when === "after") await this.#suffer(fault, call);
    }
  }

  async #outlastSpells(call: Call): Promise<void> {
    const spell = this.spells.over(call, this.sluice.now);
    if (!spell) return;
    this.count(`calls made while the ${spell.part} ${spell.kind}`);
    if (spell.kind === "refuses") {
      this.log(`REFUSED ${nameOf(call)}`);
      await this.#hold(call, this.random.int(1, 40));
      throw errorOf(call);
    }
    await this.#hold(call, spell.until - this.sluice.now);
    await this.#outlastSpells(call);
  }

  async #suffer({ kind, when }: Fault, call: Call): Promise<void> {
    this.log(`${kind.toUpperCase()} ${when} ${nameOf(call)}`);
    this.count(`${call.bucket ? "bucket calls" : "calls"} that ${kind}`);
    if (call.bucket) this.bucket.noteTrouble(this.sluice.now);
    if (kind === "throw") throw errorOf(call);
    if (kind === "crash") await new Promise(() => {});
    // Past a group commit's takeover, or past a consumer's lease.
    await this.#hold(call, this.random.pick([0, MINUTE]) + this.random.int(0, 3 * SECOND));
  }

  #hold(call: Call, ms: number): Promise<void> {
    const { now } = this.sluice;
    if (call.bucket) this.bucket.noteTrouble(now, now + ms + BUCKET_CALL_MS);
    return this.clock.sleep(ms);
  }

  #enqueue(push, queue, body, delaySeconds = 0, attempts = 1): void {
    const delays = this.faults.ofMessage();
    if (delays.length !== 1) this.count(`messages ${delays.length > 1 ? "repeated" : "lost"}`);
    this.log(`  ${delays.length} × ${JSON.stringify(body)} to ${queue}, in ${delaySeconds} s`);
    for (const extraMs of delays) {
      const delayMs = delaySeconds * SECOND + extraMs;
      push(queue, body, delayMs / SECOND, attempts);
      const message = this.sluice.queues.messages.at(-1);
      this.spawn(delayMs + this.random.int(1, 100), () => this.#consume(message));
    }
  }

  /** A new consumer takes the message, unless one has, and any others that are ready. */
  async #consume(message): Promise<void> {
    const { queues } = this.sluice;
    if (!queues.messages.includes(message)) return;
    const ready = queues.ready(message.queue);
    const batch = this.random.shuffled(
      ready.filter((m) => m === message || this.random.chance(0.5)),
    );
    queues.messages = queues.messages.filter((other) => !batch.includes(other));
    this.log(`consume ${batch.length} of ${message.queue}`);
    const finishing = this.sluice.consume(batch).then(() => true);
    if (await this.clock.within(CONSUMER_TIMEOUT, finishing)) return;
    for (const unacked of batch) queues.retry(unacked, 0);
  }

  async #answer(request: Request): Promise<Response> {
    const body = await request.text();
    await this.clock.sleep(this.random.int(1, 1500));
    const fault = this.faults.ofAnswer();
    const key = request.headers.get("idempotency-key");
    const answer = fault ? undefined : this.calls.length + 1;
    const { hostname, pathname: path } = new URL(request.url);
    const acted = !fault || fault.startsWith("act");
    this.calls.push({ destination: hostname.split(".")[0], path, key, body, acted, answer });
    this.log(`destination gets ${body}: ${fault ?? "act"}`);
    if (!fault) return Response.json({ answer });
    this.count("deliveries answered badly");
    if (fault === "down") throw new Error("Connection refused.");
    if (fault === "act, then hang") {
      await new Promise((_, reject) => request.signal.addEventListener("abort", reject));
    }
    const status = { refuse: 400, throttle: 429, "act, then fail": 500 }[fault];
    return new Response("no", { status, headers: { "retry-after": "30" } });
  }
}

function errorOf({ bucket }: Call): Error {
  return new Error(bucket ? INJECTED_BUCKET_ERROR : INJECTED_ERROR);
}
