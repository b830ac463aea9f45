import type { FC, PropsWithChildren } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { type ConsoleEnv, queryOf } from "../context.ts";
import { capitalised } from "../format.ts";
import { Button } from "./blocks.tsx";

/** A GET form, so that the address holds the filters and can be shared. */
export const Filters: FC<PropsWithChildren> = ({ children }) => {
  const c = useRequestContext<ConsoleEnv>();
  return (
    <form class="filters">
      {children}
      <Period />
      <button type="submit">Filter</button>
      {isFiltered(queryOf(c)) && <Button href={c.req.path}>Clear</Button>}
    </form>
  );
};

export function isFiltered(query: object): boolean {
  return Object.keys(query).some((name) => name !== "cursor" && name !== "done");
}

export const Choice: FC<{ name: string; of: readonly string[] }> = ({ name, of }) => {
  const chosen = queryOf(useRequestContext<ConsoleEnv>())[name];
  // A link may name a value that is not among the options, such as two statuses or a source since removed.
  const options = new Set(chosen ? [...of, chosen] : of);
  return (
    <label class="field">
      <span>{capitalised(name)}</span>
      <select name={name}>
        <option value="">All</option>
        {[...options].map((option) => (
          <option selected={option === chosen}>{option}</option>
        ))}
      </select>
    </label>
  );
};

export const SubjectChoice: FC<{ kind: "source" | "destination" }> = ({ kind }) => {
  const { config } = useRequestContext<ConsoleEnv>().env.context;
  return <Choice name={kind} of={[...config[`${kind}s`].keys()]} />;
};

export const Period: FC = () => {
  const query = queryOf(useRequestContext<ConsoleEnv>());
  return (
    <>
      {Object.entries({ from: "From (UTC)", to: "Before (UTC)" }).map(([name, label]) => (
        <label class="field">
          <span>{label}</span>
          <input type="datetime-local" name={name} value={query[name]?.replace(/Z$/, "")} />
        </label>
      ))}
    </>
  );
};
