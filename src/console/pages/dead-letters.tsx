import type { FC } from "hono/jsx";
import {
  type DeadLetterPage,
  deadLetterQuerySchema,
  type GroupPage,
  groupQuerySchema,
  groupSchema,
  listDeadLetterGroups,
  listDeadLetters,
} from "../../admin/dead-letters/list-dead-letters.ts";
import { REFRESH_SECONDS } from "../assets/script.ts";
import { type Pages, queryOf } from "../context.ts";
import { deliveryLink, itemLink, link, requestLink, searchLink } from "../links.ts";
import { Button, Card, Empty } from "../parts/blocks.tsx";
import { Choice, Filters, isFiltered, SubjectChoice } from "../parts/filters.tsx";
import { type Group, GroupFacts, GroupOwner, groupQuery, lettersIn } from "../parts/group.tsx";
import { Page } from "../parts/page.tsx";
import { Pager } from "../parts/pager.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Ago, DeliveryLink, Moment, RequestLink } from "../parts/values.tsx";

type DeadLetter = DeadLetterPage["deadLetters"][number];

const LETTER_COLUMNS: Column<DeadLetter>[] = [
  { head: "Dead letter", cell: (letter) => <Identity letter={letter} /> },
  {
    head: "Message",
    kind: "prose",
    cell: ({ message, eventId }) => (
      <>
        {message}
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
  pages.get("/dead-letters", async (c) => {
    const { context } = c.env;
    const query = queryOf(c);
    const input = parse(groupQuerySchema, query);
    if (!input.ok) return showRefusal(c, input);
    const page = await listDeadLetterGroups(context, input.value);
    if (!page.ok) return showRefusal(c, page);
    const { groups, nextCursor } = page.value;
    return c.render(
      <Page
        title="Dead letters"
        section="Dead letters"
        lead="Rejected items, and requests and deliveries that ran out of retries, by cause."
        refreshSeconds={REFRESH_SECONDS}
      >
        {(groups.length > 0 || isFiltered(query)) && (
          <Filters>
            <SubjectChoice kind="source" />
            <SubjectChoice kind="destination" />
            <Choice name="kind" of={groupSchema.shape.kind.options} />
          </Filters>
        )}
        <Card>
          <Table
            rows={groups}
            columns={groupColumns(input.value)}
            empty={
              <Empty title={isFiltered(query) ? "No dead letter matches" : "No dead letters"} />
            }
          />
        </Card>
        <Pager nextCursor={nextCursor} next="Smaller groups" />
      </Page>,
    );
  });

  pages.get("/dead-letters/group", async (c) => {
    const input = parse(deadLetterQuerySchema, queryOf(c));
    if (!input.ok) return showRefusal(c, input);
    const page = await listDeadLetters(c.env.context, input.value);
    if (!page.ok) return showRefusal(c, page);
    const { deadLetters, nextCursor } = page.value;
    return c.render(
      <Page
        title="Dead letters of one cause"
        section="Dead letters"
        actions={deadLetters.length > 0 && <GroupActions group={input.value} />}
        refreshSeconds={REFRESH_SECONDS}
      >
        <Card padded>
          <GroupFacts group={input.value} />
        </Card>
        <Card>
          <Table
            rows={deadLetters}
            columns={LETTER_COLUMNS}
            empty={<Empty title="None is left" />}
          />
        </Card>
        <Pager nextCursor={nextCursor} next="Newer" />
      </Page>,
    );
  });
}

/** A group that was counted within a period is opened, retried and discarded within it too. */
function groupColumns({ from, to }: Partial<Group>): Column<GroupPage["groups"][number]>[] {
  return [
    {
      head: "Cause",
      kind: "prose",
      cell: (group) => (
        <a href={link("/dead-letters/group", groupQuery({ ...group, from, to }))}>{group.cause}</a>
      ),
    },
    { head: "Where", cell: (group) => <GroupOwner group={group} /> },
    { head: "Count", kind: "number", cell: ({ kind, count }) => lettersIn(kind, count) },
    { head: "Oldest", kind: "number", cell: ({ oldestAt }) => <Ago at={oldestAt} /> },
    { head: "Newest", kind: "number", cell: ({ newestAt }) => <Ago at={newestAt} /> },
    {
      head: "Actions",
      kind: "actions",
      cell: (group) => <GroupActions group={{ ...group, from, to }} />,
    },
  ];
}

const GroupActions: FC<{ group: Group }> = ({ group }) => {
  const { kind, name, ...scope } = groupQuery(group);
  return (
    <div class="row">
      {kind === "delivery" ? (
        <Button href={link("/dead-letters/resend", groupQuery(group))}>Resend all</Button>
      ) : (
        <Button href={link("/replays/preview", { mode: "retry", source: name, ...scope })}>
          Retry all
        </Button>
      )}
      <Button href={link("/dead-letters/discard", groupQuery(group))}>Discard all</Button>
    </div>
  );
};

const Identity: FC<{ letter: DeadLetter }> = ({ letter: { key, requestId, index } }) => {
  if (key !== null) return <DeliveryLink id={key} />;
  if (requestId === null) return null;
  return (
    <>
      {index !== null && (
        <>
          <a href={itemLink(requestId, index)}>Item {index}</a> of{" "}
        </>
      )}
      <RequestLink id={requestId} />
    </>
  );
};

const LetterActions: FC<{ letter: DeadLetter }> = ({ letter }) => (
  <div class="row">
    {Object.entries(actionsOf(letter)).map(([label, href]) => (
      <Button href={href}>{label}</Button>
    ))}
  </div>
);

function actionsOf({ key, requestId, index }: DeadLetter): Record<string, string> {
  if (key !== null) {
    return { Resend: `${deliveryLink(key)}/resend`, Discard: `${deliveryLink(key)}/discard` };
  }
  if (requestId === null) return {};
  if (index === null) {
    const retry = link("/replays/preview", { mode: "retry", requestId });
    return { Retry: retry, Discard: `${requestLink(requestId)}/discard` };
  }
  const item = itemLink(requestId, index);
  return { Edit: `${item}/resubmit`, Discard: `${item}/discard` };
}
