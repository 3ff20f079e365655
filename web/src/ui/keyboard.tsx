import { useLayoutEffect } from "preact/hooks";
import { toggle, TOGGLES } from "./Toolbar";
import type { Analysis } from "./use-analysis";

const KEYS = [
  ["1 … 9", "Switch the view"],
  ["/", "Search"],
  ["e", "Next event"],
  ["p", "Go to the side panel"],
  ...TOGGLES.map(({ key, title }) => [key, title]),
  ["← ↑ ↓ →", "Move in the flame graph or a table"],
  ["Enter", "Zoom to the frame, or choose the row"],
  ["Backspace", "Zoom out one frame"],
  ["Esc", "Clear the search, then the zoom, then the filters"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showKeys(): void {
  document.querySelector("dialog")?.showModal();
}

export function KeyList() {
  return (
    <dialog aria-label="Keyboard" onClick={({ currentTarget }) => currentTarget.close()}>
      <h2>Keyboard</h2>
      <dl>
        {KEYS.map(([key, action]) => [
          <dt>
            <kbd>{key}</kbd>
          </dt>,
          <dd>{action}</dd>,
        ])}
      </dl>
    </dialog>
  );
}

function stepBack({ state, update }: Analysis): void {
  if (state.search) update({ search: "" });
  else if (state.zoom.length || state.method || state.root) update({ zoom: [], method: "", root: "" });
  else update({ range: undefined, threads: [], endpoint: "", request: "", window: undefined });
}

function actionFor(key: string, analysis: Analysis, views: string[], switchTheme: () => void) {
  const { events, selection, update } = analysis;
  const view = /^[1-9]$/.test(key) ? views.at(Number(key) - 1) : undefined;
  if (view) return () => update({ view, sort: "" });
  const flag = TOGGLES.find((each) => each.key === key)?.flag;
  if (flag) return () => toggle(analysis, flag);
  return {
    "/": () => document.getElementById("search")?.focus(),
    "?": showKeys,
    e: () => update({ event: events.at((events.indexOf(selection.event) + 1) % events.length) ?? "" }),
    p: () => document.querySelector<HTMLElement>("aside button")?.focus(),
    t: switchTheme,
    Escape: () => stepBack(analysis),
  }[key];
}

export function useShortcuts(analysis: Analysis, views: string[], switchTheme: () => void): void {
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      const main = document.querySelector<HTMLElement>("[role=application], tbody tr, .hot-stack summary");
      if (event.target instanceof HTMLInputElement) {
        if (event.target.id !== "search" || !["Escape", "Enter"].includes(event.key)) return;
        event.target.blur();
        main?.focus();
      } else if (
        event.key.startsWith("Arrow") &&
        !event.defaultPrevented &&
        !document.activeElement?.closest("tr, .lanes, aside")
      ) {
        // Else the browser would also scroll, and hide the first row under the heading.
        if (main && main !== document.activeElement) event.preventDefault();
        main?.focus();
      }
      const action = actionFor(event.key, analysis, views, switchTheme);
      if (!action) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}
