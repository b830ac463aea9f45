import type { Child, FC, PropsWithChildren } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { z } from "zod";
import { readTypedTime } from "../../base/typed-time.ts";
import { type ConsoleEnv, type Fields, queryOf } from "../context.ts";
import { capitalised } from "../format.ts";
import { Notice } from "./blocks.tsx";

interface FieldProps {
  name: string;
  label: string;
  hint?: Child;
  /** What it holds until the operator has sent something else. */
  initial?: string;
  /** Makes it a text area. */
  rows?: number;
  /** Makes it a choice among these or, unless it is required, of all. */
  options?: readonly string[];
  type?: "password" | "datetime-local";
  required?: boolean;
  maxlength?: number;
  autocomplete?: "username" | "current-password";
}

/** A labelled input. It keeps what was sent, and shows why that was refused. */
export const Field: FC<FieldProps> = ({ label, hint, initial, ...control }) => {
  const { sent, fault, attributes } = useField(control.name);
  const id = `field-${control.name}`;
  return (
    <label class="field" for={id}>
      <span>{label}</span>
      <Control {...control} {...attributes} id={id} value={sent ?? initial} />
      {fault}
      {hint && <small>{hint}</small>}
    </label>
  );
};

type ControlProps = Omit<FieldProps, "label" | "hint" | "initial"> & { id: string; value?: string };

const Control: FC<ControlProps> = ({ value, options, ...attributes }) => {
  if (options) {
    // A link may name a value that is not among the options, such as a source since removed.
    const all = new Set(value ? [...options, value] : options);
    return (
      <select {...attributes}>
        {!attributes.required && <option value="">All</option>}
        {[...all].map((option) => (
          <option selected={option === value}>{option}</option>
        ))}
      </select>
    );
  }
  if (attributes.rows) {
    return (
      <textarea {...attributes} spellcheck={false}>
        {value}
      </textarea>
    );
  }
  if (attributes.type === "password") return <input {...attributes} />;
  if (attributes.type !== "datetime-local") return <input {...attributes} value={value} />;
  // A date field would show nothing in the place of a text that is no time.
  if (value && readTypedTime(value) === undefined) {
    return <input {...attributes} type="text" value={value} />;
  }
  return <input {...attributes} step="any" value={value?.replace(/(?:\.000)?Z$/, "")} />;
};

interface OptionProps {
  name: string;
  /** Makes it a radio button. Without one it is a checkbox. */
  value?: string;
  /** Whether a radio button is chosen until the operator has sent another. */
  initial?: boolean;
}

export const Option: FC<PropsWithChildren<OptionProps>> = ({ name, value, initial, children }) => {
  const { sent, fault, attributes } = useField(name);
  const isChosen = value ? sent === value : z.stringbool().safeParse(sent).data;
  return (
    <label class="option">
      <input
        {...attributes}
        type={value ? "radio" : "checkbox"}
        name={name}
        value={value}
        checked={sent === undefined ? initial : isChosen}
      />
      {children}
      {fault}
    </label>
  );
};

export const Hidden: FC<{ fields: Fields }> = ({ fields }) => (
  <>
    {Object.entries(fields).map(
      ([name, value]) => value !== undefined && <input type="hidden" name={name} value={value} />,
    )}
  </>
);

/** Goes after a form's fields, for the faults that none of them has shown, such as a link's. */
export const OtherFaults: FC = () => (
  <>
    {[...(useRequestContext<ConsoleEnv>().var.faults ?? [])].map(([name, fault]) => (
      <Notice tone="bad">{`${capitalised(name)}: ${fault}`}</Notice>
    ))}
  </>
);

function useField(name: string): { sent?: string; fault: Child; attributes: object } {
  const c = useRequestContext<ConsoleEnv>();
  const fault = c.var.faults?.get(name);
  c.var.faults?.delete(name);
  return {
    sent: (c.var.typed ?? queryOf(c))[name],
    fault: fault && (
      <span class="fault" role="alert">
        {fault}
      </span>
    ),
    attributes: fault ? { "aria-invalid": "true", autofocus: true } : {},
  };
}
