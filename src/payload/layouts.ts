import { ERASED_ITEM } from "../formats/erasure.ts";
import type { Layout } from "../formats/request.ts";
import { csvItems } from "./csv-items.ts";
import { type FormField, formJson, itemHolders, readForm } from "./form.ts";
import type { Items } from "./items.ts";
import { bareItems, listItems, nestedItems, oneItem } from "./json-items.ts";
import { FORM, MULTIPART } from "./media-type.ts";
import { scanLines, scanSequence } from "./scan.ts";

type StoredItems = Omit<Items, "count">;

/** Finds the items of a stored payload. A layout that was released must stay readable. */
export function itemsOf(text: string, layout: Layout, linesLeftOut = 0): StoredItems {
  if (layout.kind === "erased") {
    return { ...oneItem(ERASED_ITEM), at: () => ({ text: ERASED_ITEM, start: 0 }) };
  }
  if (layout.fault !== undefined) {
    const item = { text, start: 0, fault: { message: layout.fault, member: "body" } };
    return { ...oneItem(text), at: () => item };
  }
  if (layout.kind === "form") {
    return oneItem(formJson(fieldsIn(text, layout), layout.columns));
  }
  if (layout.boundary === undefined) return fileItems(text, layout, linesLeftOut) ?? mismatch();
  const fields = fieldsIn(text, layout);
  const [file = mismatch()] = itemHolders(fields);
  const items = fileItems(file.value, layout) ?? mismatch();
  const others = fields.filter((field) => field !== file);
  // The form's other fields are the envelope, unless the file has one of its own.
  const envelope = others.length > 0 ? () => JSON.parse(formJson(others, [])) : undefined;
  return {
    envelope,
    ...items,
    at: (index) => ({ envelope, ...items.at(index) }),
    blanked: (indexes) => text.split(file.value).join(items.blanked(indexes)),
  };
}

function fileItems(
  text: string,
  layout: Exclude<Layout, { kind: "form" | "erased" }>,
  linesLeftOut = 0,
): StoredItems | undefined {
  switch (layout.kind) {
    case "one":
      return oneItem(text);
    case "lines":
      return bareItems(text, scanLines(text));
    case "sequence": {
      const scan = scanSequence(text);
      return scan.ok ? bareItems(text, scan.found) : undefined;
    }
    case "list":
      return listItems(text, layout.path);
    case "nested":
      return nestedItems(text, layout.paths);
    case "csv":
      return csvItems(text, layout, linesLeftOut);
  }
}

function fieldsIn(text: string, { boundary }: Layout): FormField[] {
  const fields = readForm(text, boundary);
  return fields.ok ? fields.value : mismatch();
}

function mismatch(): never {
  throw new Error("The stored payload does not match its layout.");
}

/** How a payload is downloaded. Posted under this type, it is read the same way again. */
export function fileTypeOf(layout: Layout): { contentType: string; extension: string } {
  if (layout.boundary !== undefined) {
    return { contentType: `${MULTIPART}; boundary="${layout.boundary}"`, extension: "txt" };
  }
  if (layout.kind === "form") return { contentType: FORM, extension: "txt" };
  if (layout.kind === "csv") return { contentType: "text/csv", extension: "csv" };
  if (layout.kind === "lines") return { contentType: "application/x-ndjson", extension: "ndjson" };
  return { contentType: "application/json", extension: "json" };
}
