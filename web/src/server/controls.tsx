// Small controls that the page's parts share.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Logo } from "../ui/parts";

export function Brand() {
  return (
    <a class="brand" href=".">
      <Logo />
    </a>
  );
}

/** Its children are made only while it is open. */
export function Menu(props: {
  label: string;
  title?: ComponentChildren;
  children: (close: () => void) => ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const closeIfOutside = ({ target }: Event) => element.current?.contains(target as Node) || setOpen(false);
    addEventListener("pointerdown", closeIfOutside);
    return () => removeEventListener("pointerdown", closeIfOutside);
  }, []);
  // What had the focus is about to go.
  const close = () => {
    element.current?.querySelector("button")?.focus();
    setOpen(false);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!isOpen) return;
    event.stopPropagation();
    if (event.key === "Escape") close();
  };
  return (
    <div class="menu" ref={element} onKeyDown={onKeyDown}>
      <button class="toggle" aria-label={props.label} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {props.title ?? props.label}
      </button>
      {isOpen && <div class="menu-body">{props.children(close)}</div>}
    </div>
  );
}

export function Choice(props: {
  label: string;
  value: string;
  values: string[];
  choose: (value: string) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={({ currentTarget }) => props.choose(currentTarget.value)}
      // The viewer's shortcuts would take the arrows and the letters.
      onKeyDown={(event) => event.stopPropagation()}
    >
      {[...new Set([...props.values, props.value])].map((value) => (
        <option key={value} value={value}>
          {value}
        </option>
      ))}
    </select>
  );
}

export function Problem({ message, children }: { message: string; children?: ComponentChildren }) {
  return (
    <div class="problem" role="alert">
      <p>{message.charAt(0).toUpperCase() + message.slice(1)}</p>
      {children}
    </div>
  );
}
