import type { FC } from "hono/jsx";
import {
  type DeadLetterPage,
  deadLetterQuerySchema,
  type GroupPage,
  groupQuerySchema,
  listDeadLetterGroups,
  listDeadLetters,
} from "../../admin/dead-letters/list-dead-letters.ts";
import { isErasedError } from "../../formats/erasure-words.ts";
import type { Pages } from "../context.ts";
import { formatNumber } from "../format.ts";
import { deliveryLink, itemLink, link, requestLink, searchLink } from "../links.ts";
import { Button, Card } from "../parts/blocks.tsx";
import { Filters, isFiltered } from "../parts/filters.tsx";
import {
  type Group,
  GroupFacts,
  GroupOwner,
  groupQuery,
  LetterLink,
  lettersIn,
} from "../parts/group.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Ago, Moment } from "../parts/values.tsx";

type DeadLetter = DeadLetterPage["deadLetters"][number];

const LETTER_COLUMNS: Column<DeadLetter>[] = [
  { head: "Dead letter", cell: (letter) => <LetterLink letter={letter} /> },
  {
    head: "Message",
    kind: "prose",
    cell: ({ message, eventId, tenant }) => (
      <>
        {message}
        {tenant && <small>tenant {tenant}</small>}
        {eventId && (
          <small>
            event <a href={searchLink(eventId)}>{eventId}</a>
          </small>
        )}
      </>
    ),
  },
  { head: "Received (UTC)", kind: "moment", cell: (row) => <Moment at={row.receivedAt} /> },
  { head: "Actions", kind: "actions", cell: (letter) => <LetterActions letter={letter} /> },
];

export function addDeadLetters(pages: Pages): void {
  addView(
    pages,
    "/dead-letters",
    [groupQuerySchema, listDeadLetterGroups],
    (page, { input, query }) => (
      <Page
        title="Dead letters"
        lead="Rejected items, and requests and deliveries that ran out of retries, by cause."
        refreshSeconds={REFRESH_SECONDS}
      >
        {(page.groups.length > 0 || isFiltered(query)) && <Filters of="Dead letters" />}
        <PagedTable
          rows={page.groups}
          columns={groupColumns(input)}
          empty={isFiltered(query) ? "No dead letter matches" : "No dead letters"}
          nextCursor={page.nextCursor}
          next="Smaller groups"
        />
      </Page>
    ),
  );

  addView(
    pages,
    "/dead-letters/group",
    [deadLetterQuerySchema, listDeadLetters],
    (page, { input }) => (
      <Page
        title="Dead letters of one cause"
        section="Dead letters"
        actions={page.deadLetters.length > 0 && <GroupActions group={input} />}
        refreshSeconds={REFRESH_SECONDS}
      >
        <Card padded>
          <GroupFacts group={input} />
        </Card>
        <PagedTable
          rows={page.deadLetters}
          columns={LETTER_COLUMNS}
          empty="None is left"
          nextCursor={page.nextCursor}
          next="Newer"
        />
      </Page>
    ),
  );
}

/** A group is opened, retried and discarded within the bounds in which it was counted. */
function groupColumns({ tenant, from, to }: Partial<Group>): Column<GroupPage["groups"][number]>[] {
  return [
    {
      head: "Cause",
      kind: "prose",
      cell: (group) => (
        <a href={link("/dead-letters/group", groupQuery({ ...group, tenant, from, to }))}>
          {group.cause}
        </a>
      ),
    },
    { head: "Where", cell: (group) => <GroupOwner group={group} /> },
    {
      head: "Count",
      kind: "number",
      cell: ({ kind, count, queued }) => (
        <>
          {lettersIn(kind, count)}
          {queued > 0 && <small>{formatNumber(queued)} queued to run again</small>}
        </>
      ),
    },
    { head: "Oldest", kind: "number", cell: ({ oldestAt }) => <Ago at={oldestAt} /> },
    { head: "Newest", kind: "number", cell: ({ newestAt }) => <Ago at={newestAt} /> },
    {
      head: "Actions",
      kind: "actions",
      cell: (group) => <GroupActions group={{ ...group, tenant, from, to }} />,
    },
  ];
}

const GroupActions: FC<{ group: Group }> = ({ group }) => {
  const { kind, name, ...scope } = groupQuery(group);
  return (
    <div class="row">
      {kind === "delivery" && (
        <Button href={link("/dead-letters/resend", groupQuery(group))}>Resend all</Button>
      )}
      {kind !== "delivery" && !isErasedError(group.cause) && (
        <Button href={link("/replays/preview", { mode: "retry", source: name, ...scope })}>
          Retry all
        </Button>
      )}
      <Button href={link("/dead-letters/discard", groupQuery(group))}>Discard all</Button>
    </div>
  );
};

const LetterActions: FC<{ letter: DeadLetter }> = ({ letter }) => (
  <div class="row">
    {Object.entries(actionsOf(letter)).map(([label, href]) => (
      <Button href={href}>{label}</Button>
    ))}
  </div>
);

function actionsOf({ key, requestId, index, message }: DeadLetter): Record<string, string> {
  if (key !== null) {
    return { Resend: `${deliveryLink(key)}/resend`, Discard: `${deliveryLink(key)}/discard` };
  }
  if (requestId === null) return {};
  if (index === null) {
    const retry = link("/replays/preview", { mode: "retry", requestId });
    return { Retry: retry, Discard: `${requestLink(requestId)}/discard` };
  }
  const item = itemLink(requestId, index);
  const discard = { Discard: `${item}/discard` };
  return isErasedError(message ?? "") ? discard : { Edit: `${item}/resubmit`, ...discard };
}
