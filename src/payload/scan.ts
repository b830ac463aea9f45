import { MAX_DEPTH, MAX_ITEMS } from "../base/limits.ts";

export interface Span {
  start: number;
  end: number;
}

/** Where a list and its items lie in a text. Two flat arrays weigh less than 100,000 spans. */
export interface List extends Span {
  starts: number[];
  ends: number[];
}

export interface Fault {
  ok: false;
  reason: "syntax" | "trailing_text" | "too_deep" | "too_many_items";
  at: number;
}

/** `found` is what the path leads to: a list, some other value, or nothing. */
type Scan = { ok: true; found: List | "other" | undefined } | Fault;

/**
 * Checks that a text is JSON, and locates the list at `path`. It builds no values, because
 * `JSON.parse` can turn a body within the size limit into more objects than an isolate holds.
 */
export function scanJson(text: string, path?: readonly string[]): Scan {
  return new Scanner(text, path).document();
}

/** Locates the objects of a text that has nothing else in it but white space. */
export function scanSequence(text: string): { ok: true; found: List } | Fault {
  return new Scanner(text, undefined).sequence();
}

/** Where the value of each member lies in a text that is a JSON object. */
export function scanMembers(text: string): Map<string, Span> {
  const scanner = new Scanner(text, undefined);
  scanner.members = new Map();
  scanner.document();
  return scanner.members;
}

const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = "\\".charCodeAt(0);
const COMMA = ",".charCodeAt(0);
const COLON = ":".charCodeAt(0);
const OPEN_BRACE = "{".charCodeAt(0);
const CLOSE_BRACE = "}".charCodeAt(0);
const OPEN_BRACKET = "[".charCodeAt(0);
const CLOSE_BRACKET = "]".charCodeAt(0);
const SPACE = " ".charCodeAt(0);
const TAB = "\t".charCodeAt(0);
const LINE_FEED = "\n".charCodeAt(0);
const RETURN = "\r".charCodeAt(0);

const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const LITERAL = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;

/** Each method steps over one piece of JSON, or returns false with `at` on the fault. */
class Scanner {
  /** If set, it gathers the members of the outermost object. */
  members: Map<string, Span> | undefined;
  private readonly text: string;
  private readonly path: readonly string[] | undefined;
  private at = 0;
  private reason: Fault["reason"] = "syntax";
  private found: List | "other" | undefined;

  constructor(text: string, path: readonly string[] | undefined) {
    this.text = text;
    this.path = path;
  }

  document(): Scan {
    if (this.value(0, this.path !== undefined)) {
      this.peek();
      if (this.at === this.text.length) return { ok: true, found: this.found };
      this.reason = "trailing_text";
    }
    return { ok: false, reason: this.reason, at: this.at };
  }

  sequence(): { ok: true; found: List } | Fault {
    const found: List = { start: 0, end: this.text.length, starts: [], ends: [] };
    const fault = (reason: Fault["reason"]): Fault => ({ ok: false, reason, at: this.at });
    while (this.peek() === OPEN_BRACE) {
      found.starts.push(this.at);
      if (!this.value(0, false)) return fault(this.reason);
      if (found.ends.push(this.at) > MAX_ITEMS) return fault("too_many_items");
    }
    return this.at === this.text.length ? { ok: true, found } : fault("trailing_text");
  }

  private value(depth: number, onPath: boolean): boolean {
    const isSought = onPath && depth === this.path?.length;
    // If a key is repeated, the last one counts, as in `JSON.parse`.
    if (onPath) this.found = isSought ? "other" : undefined;
    const code = this.peek();
    if (code === QUOTE) return this.string();
    if (code !== OPEN_BRACE && code !== OPEN_BRACKET) return this.match(LITERAL);
    if (depth === MAX_DEPTH) return this.fail("too_deep");
    return code === OPEN_BRACE
      ? this.object(depth, onPath && !isSought)
      : this.array(depth, isSought);
  }

  private object(depth: number, onPath: boolean): boolean {
    this.at++;
    if (this.take(CLOSE_BRACE)) return true;
    do {
      if (this.peek() !== QUOTE) return false;
      const keyStart = this.at;
      if (!this.string()) return false;
      const leadsOn =
        onPath && JSON.parse(this.text.slice(keyStart, this.at)) === this.path?.[depth];
      const keyEnd = this.at;
      if (!this.take(COLON)) return false;
      const start = this.at;
      if (!this.value(depth + 1, leadsOn)) return false;
      if (depth === 0)
        this.members?.set(JSON.parse(this.text.slice(keyStart, keyEnd)), { start, end: this.at });
    } while (this.take(COMMA));
    return this.take(CLOSE_BRACE);
  }

  private array(depth: number, isSought: boolean): boolean {
    const list: List | undefined = isSought
      ? { start: this.at, end: this.at, starts: [], ends: [] }
      : undefined;
    this.at++;
    if (this.peek() !== CLOSE_BRACKET) {
      do {
        this.peek();
        list?.starts.push(this.at);
        if (!this.value(depth + 1, false)) return false;
        if (list && list.ends.push(this.at) > MAX_ITEMS) return this.fail("too_many_items");
      } while (this.take(COMMA));
    }
    if (!this.take(CLOSE_BRACKET)) return false;
    if (list) this.found = { ...list, end: this.at };
    return true;
  }

  private string(): boolean {
    const { text } = this;
    this.at++;
    for (;;) {
      let { at } = this;
      let code = text.charCodeAt(at);
      while (code >= SPACE && code !== QUOTE && code !== BACKSLASH) code = text.charCodeAt(++at);
      this.at = at;
      if (code === QUOTE) return this.take(QUOTE);
      if (!this.match(ESCAPE)) return false;
    }
  }

  private match(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    this.at = pattern.lastIndex;
    return true;
  }

  private take(code: number): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  /** Steps over white space, and returns the code of the character after it. */
  private peek(): number {
    let code = this.text.charCodeAt(this.at);
    while (code === SPACE || code === LINE_FEED || code === RETURN || code === TAB) {
      code = this.text.charCodeAt(++this.at);
    }
    return code;
  }

  private fail(reason: Fault["reason"]): false {
    this.reason = reason;
    return false;
  }
}

/** The lines that are not blank, up to one past the item limit. Any line end will do. */
export function scanLines(text: string): List {
  const list: List = { start: 0, end: text.length, starts: [], ends: [] };
  // `\s` takes in U+FEFF, so files that were joined with their byte order marks read cleanly.
  for (const line of text.matchAll(/\S[^\r\n]*/g)) {
    list.starts.push(line.index);
    if (list.ends.push(line.index + line[0].length) > MAX_ITEMS) break;
  }
  return list;
}

export function itemText(text: string, list: List, index: number): string {
  const start = list.starts[index];
  if (start === undefined) throw new RangeError(`The payload has no item ${index}.`);
  return text.slice(start, list.ends[index]);
}

/** Whether a text starts as JSON would. A title such as `[Export]` does not. */
export function startsAsJson(text: string): boolean {
  return /^\s*(?:\{|\[\s*(?:[[\]{"\d-]|$))/.test(text);
}

/** A text with some spans, which are in order, replaced. */
export function spliced(text: string, changes: readonly (Span & { text: string })[]): string {
  const parts = changes.map(
    (change, at) => text.slice(changes[at - 1]?.end ?? 0, change.start) + change.text,
  );
  return parts.join("") + text.slice(changes.at(-1)?.end ?? 0);
}
