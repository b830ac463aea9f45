import type { FC } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { DEAD_LETTER_KINDS } from "../../admin/dead-letters/sql.ts";
import { hasTenants } from "../../define/config.ts";
import { DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { REQUEST_STATUSES } from "../../formats/request.ts";
import { type ConsoleEnv, queryOf } from "../context.ts";
import { capitalised } from "../format.ts";
import { Button } from "./blocks.tsx";
import { Field, OtherFaults } from "./field.tsx";
import { Page, SECTIONS } from "./page.tsx";

/** What each list is filtered by, beside a period. */
const CHOICES = {
  Requests: () => [<SubjectChoice kind="source" />, <Choice name="status" of={REQUEST_STATUSES} />],
  "Dead letters": () => [
    <SubjectChoice kind="source" />,
    <SubjectChoice kind="destination" />,
    <Choice name="kind" of={DEAD_LETTER_KINDS} />,
  ],
  Deliveries: () => [
    <SubjectChoice kind="destination" />,
    <Choice name="status" of={DELIVERY_STATUSES} />,
  ],
};

type List = keyof typeof CHOICES;

/** By its path, each list's page with only its filters. It is shown if one of them is refused. */
export const FILTER_PAGES = new Map<string, FC>(
  (Object.keys(CHOICES) as List[]).map((list) => [
    SECTIONS[list],
    () => (
      <Page title={list}>
        <Filters of={list} />
      </Page>
    ),
  ]),
);

/** A GET form, so that the address holds the filters and can be shared. */
export const Filters: FC<{ of: List }> = ({ of }) => {
  const c = useRequestContext<ConsoleEnv>();
  return (
    <form class="filters">
      {CHOICES[of]()}
      <TenantField />
      <Period />
      <button type="submit">Filter</button>
      {isFiltered(queryOf(c)) && <Button href={c.req.path}>Clear</Button>}
      <OtherFaults />
    </form>
  );
};

export function isFiltered(query: object): boolean {
  return Object.keys(query).some((name) => name !== "cursor");
}

export const Choice: FC<{ name: string; of: readonly string[] }> = ({ name, of }) => (
  <Field name={name} label={capitalised(name)} options={of} />
);

export const SubjectChoice: FC<{ kind: "source" | "destination" }> = ({ kind }) => {
  const { config } = useRequestContext<ConsoleEnv>().env.context;
  return <Choice name={kind} of={[...config[`${kind}s`].keys()]} />;
};

export const TenantField: FC<{ hint?: string }> = ({ hint }) =>
  hasTenants(useRequestContext<ConsoleEnv>().env.context.config) ? (
    <Field name="tenant" label="Tenant" hint={hint} />
  ) : null;

export const Period: FC = () => (
  <>
    <Field name="from" label="From (UTC)" type="datetime-local" />
    <Field name="to" label="Before (UTC)" type="datetime-local" />
  </>
);
