import type { Child, FC, PropsWithChildren } from "hono/jsx";
import type { Tone } from "./values.tsx";

interface CardProps {
  title?: Child;
  /** Shown to the right of the title. */
  aside?: Child;
  footer?: Child;
  /** For anything but a table or a list, which run from edge to edge. */
  padded?: boolean;
}

export const Card: FC<PropsWithChildren<CardProps>> = (card) => (
  <section class="card">
    {card.title && (
      <div class="heading">
        <h2>{card.title}</h2>
        {card.aside && <div class="row">{card.aside}</div>}
      </div>
    )}
    {card.padded ? <div class="padded stack">{card.children}</div> : card.children}
    {card.footer && <footer>{card.footer}</footer>}
  </section>
);

export const Empty: FC<PropsWithChildren<{ title: string }>> = ({ title, children }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p class="muted">{children}</p>}
  </div>
);

export const Notice: FC<PropsWithChildren<{ tone: Tone }>> = ({ tone, children }) => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    <p>{children}</p>
  </div>
);

/** Labels and their values. One with no value is left out. */
type Labelled = { of: Record<string, Child> };

function present(values: Labelled["of"]): [string, Child][] {
  return Object.entries(values).filter(([, value]) => value || value === 0);
}

export const Facts: FC<Labelled> = ({ of }) => (
  <dl class="facts">
    {present(of).map(([label, value]) => (
      <>
        <dt>{label}</dt>
        <dd>{value}</dd>
      </>
    ))}
  </dl>
);

export const Figures: FC<Labelled> = ({ of }) => (
  <dl class="figures">
    {present(of).map(([label, value]) => (
      <div>
        <dt>{label}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

export const Code: FC<{ text: string }> = ({ text }) => (
  // It may scroll, which a keyboard can do only with the focus on it.
  <pre tabindex={0}>{text}</pre>
);

export const Copyable: FC<{ text: string }> = ({ text }) => (
  <div class="copyable">
    <Code text={text} />
    <button type="button" class="small" aria-live="polite" data-copy>
      Copy
    </button>
  </div>
);

export const Button: FC<PropsWithChildren<{ href: string; primary?: boolean }>> = (button) => (
  <a class={button.primary ? "button primary" : "button"} href={button.href}>
    {button.children}
  </a>
);
