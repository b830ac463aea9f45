import { ok, type Result, refuseField } from "../../base/errors.ts";
import { isSameJson } from "../../base/json.ts";
import { MAX_DEPTH } from "../../base/limits.ts";
import type { PayloadItem } from "../../payload/items.ts";
import { mistakeAt, placeOf } from "../../payload/lay-out.ts";
import { type Fault, scanJson } from "../../payload/scan.ts";

/** What a resubmit does to an item's text. */
export interface Edit {
  /** What runs in the item's place. Null if it runs as it was received. */
  text: string | null;
  /** That is another JSON value than would have run without this resubmit. */
  isEdited: boolean;
}

/** The JSON without the white space around it, or where in the text as typed its fault is. */
export function checkEdit(typed: string): Result<string> {
  const text = typed.trim();
  const scan = scanJson(text);
  if (scan.ok) return ok(text);
  const place = placeOf(typed, typed.indexOf(text) + scan.at);
  const fault = `This is not valid JSON at ${place}: ${causeOf(text, scan)}.`;
  return refuseField("invalid_json", "edit", fault);
}

function causeOf(text: string, { reason, at }: Fault): string {
  if (reason === "too_deep") return `it is nested deeper than ${MAX_DEPTH} levels`;
  if (reason === "trailing_text") return "text follows a whole value";
  return at >= text.length ? "it ends too soon" : mistakeAt(text, at);
}

/** `given` is valid JSON, and `earlier` is the edit that the item has. */
export function editOf(given: string, earlier: string | null, received?: PayloadItem): Edit {
  // A row of CSV that could not be read is rejected whatever its text is, and its edit is not.
  const isAsReceived =
    received && !received.fault && scanJson(received.text).ok && isSameJson(given, received.text);
  if (isAsReceived)
    return { text: null, isEdited: earlier !== null && !isSameJson(given, earlier) };
  return { text: given, isEdited: earlier === null || !isSameJson(given, earlier) };
}
