import { fingerprint } from "../../formats/fingerprint.ts";
import { DRAWINGS_CSS } from "./drawings.ts";
import { FRAME_CSS } from "./frame.ts";
import { PARTS_CSS } from "./parts.ts";
import { SCRIPT } from "./script.ts";
import { THEME_CSS } from "./theme.ts";

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
  <rect width="24" height="24" rx="6" fill="#1d5bd0"/>
  <path d="M5 7.5h5M5 12h14M5 16.5h5M13 5.5v3M13 15.5v3"
    stroke="#fff" stroke-width="2" stroke-linecap="round"/>
</svg>`;

/** Text in modules, so that a project needs no bundler rule and no static assets. */
export const FILES = {
  "console.css": { type: "text/css", text: THEME_CSS + FRAME_CSS + PARTS_CSS + DRAWINGS_CSS },
  "console.js": { type: "text/javascript", text: SCRIPT },
  "icon.svg": { type: "image/svg+xml", text: ICON },
};

let version: string | undefined;

/** The address changes with the content, so a browser may keep a file for good. */
export function fileUrl(name: keyof typeof FILES): string {
  version ??= fingerprint(FILES);
  return `/console/assets/${name}?${new URLSearchParams({ v: version })}`;
}
