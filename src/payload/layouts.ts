import type { Layout } from "../formats/request.ts";
import { type List, scanJson, scanLines } from "./scan.ts";

/** A body as D1 stores it and operators download it. */
export interface Payload {
  text: string;
  layout: Layout;
  itemCount: number;
}

/** What Sluice knows of one kind of stored layout. A released kind must stay readable. */
interface LayoutKind {
  contentType: "application/json" | "application/x-ndjson";
  extension: string;
  /** Finds the items in a text without parsing them. */
  locate(text: string, layout: Layout): List;
}

const JSON_FILE = { contentType: "application/json", extension: "json" } as const;

export const LAYOUTS: Record<Layout["kind"], LayoutKind> = {
  one: {
    ...JSON_FILE,
    locate: ({ length }) => ({ start: 0, end: length, starts: [0], ends: [length] }),
  },
  lines: { contentType: "application/x-ndjson", extension: "ndjson", locate: scanLines },
  list: {
    ...JSON_FILE,
    locate(text, layout) {
      const scan = scanJson(text, "path" in layout ? layout.path : []);
      if (scan.ok && typeof scan.found === "object") return scan.found;
      throw new Error("The stored payload does not match its layout.");
    },
  },
};
