import type { FC } from "hono/jsx";
import { z } from "zod";
import { type AuditPage, auditQuerySchema, listAudit } from "../../admin/audit/list-audit.ts";
import { timeInWords } from "../../base/time.ts";
import type { Pages } from "../context.ts";
import { capitalised, cut, words } from "../format.ts";
import { deliveryLink, erasureLink, replayLink, requestLink, subjectLink } from "../links.ts";
import { LetterLink } from "../parts/group.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Moment } from "../parts/values.tsx";

type Entry = AuditPage["entries"][number];

/** A detail may be a list of a thousand ids. The API has it whole. */
const SHOWN_DETAIL_CHARS = 200;

/** By the first word of an entry's subject. */
const LINKS = new Map<string, (name: string) => string>([
  ["request", requestLink],
  ["delivery", deliveryLink],
  ["replay", replayLink],
  ["erasure", erasureLink],
  ["source", (name) => subjectLink("source", name)],
  ["destination", (name) => subjectLink("destination", name)],
]);

/** The first dead letter of a group. Its page has the whole cause, which the log must not hold. */
const firstSchema = z.object({
  key: z.string().nullable().default(null),
  requestId: z.string().nullable().default(null),
  index: z.int().nullable().default(null),
});

const COLUMNS: Column<Entry>[] = [
  { head: "When (UTC)", kind: "moment", cell: ({ at }) => <Moment at={at} /> },
  { head: "Who", kind: "prose", cell: ({ actor }) => actor },
  { head: "Change", cell: ({ action }) => <strong>{capitalised(words(action))}</strong> },
  { head: "Subject", kind: "prose", cell: (entry) => <Subject entry={entry} /> },
  { head: "Reason", kind: "prose", cell: ({ reason }) => reason },
];

export function addAudit(pages: Pages): void {
  addView(pages, "/audit", [auditQuerySchema, listAudit], ({ entries, nextCursor }) => (
    <Page
      title="Audit log"
      lead="Every change made here, by the CLI or through the API, newest first."
      refreshSeconds={REFRESH_SECONDS}
    >
      <PagedTable rows={entries} columns={COLUMNS} empty="No changes" nextCursor={nextCursor} />
    </Page>
  ));
}

const Subject: FC<{ entry: Entry }> = ({ entry: { subject, details } }) => {
  const { first, ...rest } = details;
  const letter = firstSchema.safeParse(first).data;
  const [kind = "", name = ""] = subject.split(" ");
  const href = LINKS.get(kind)?.(name);
  const given = Object.entries(rest)
    .filter(([, value]) => value !== null && value !== false)
    .map(([name, value]) => `${name}: ${textOf(value)}`);
  return (
    <>
      {href ? <a href={href}>{subject}</a> : subject}
      <small>{given.map((detail) => cut(detail, SHOWN_DETAIL_CHARS)).join(" · ")}</small>
      {letter && (
        <small>
          The first: <LetterLink letter={letter} />
        </small>
      )}
    </>
  );
};

function textOf(detail: unknown): string {
  if (typeof detail !== "string") return JSON.stringify(detail);
  return z.iso.datetime().safeParse(detail).success ? timeInWords(Date.parse(detail)) : detail;
}
