import { useMemo } from "preact/hooks";
import { matchedShare } from "../analysis/search";
import { EVENT_TITLES, formatShare } from "../format";
import type { Analysis, ViewProps } from "./use-analysis";

export const TOGGLES = [
  { flag: "invert", key: "i", title: "Invert", help: "Put the leaves on top, with their callers below" },
  { flag: "collapse", key: "c", title: "Collapse recursion", help: "Show repeated calls once" },
  { flag: "hideNative", key: "n", title: "Hide native", help: "Give native frames' weight to their callers" },
  {
    flag: "hideFramework",
    key: "f",
    title: "Hide framework",
    help: "Give framework frames' weight to their callers",
  },
  { flag: "hideIdle", key: "w", title: "Hide idle", help: "Leave out threads that only wait for work" },
] as const;
export type Flag = (typeof TOGGLES)[number]["flag"];

/** A zoomed path means nothing in a tree of another shape. */
export function toggle({ state, update }: Analysis, flag: Flag): void {
  update({ [flag]: !state[flag], zoom: [] });
}

export function Search({ analysis }: ViewProps) {
  const { tree, current, baseline, matches, state, update } = analysis;
  const result = useMemo(() => {
    if (!matches) return "";
    if (matches.invalid) return "bad pattern";
    const sides = baseline ? [baseline, current] : [current];
    return `${sides.map(({ nodes }) => formatShare(matchedShare(tree, nodes, matches))).join(" → ")} matched`;
  }, [matches, current]);
  return (
    <label class="search">
      <input
        id="search"
        aria-label="Search"
        placeholder="Search methods, or /regex/"
        spellcheck={false}
        autocomplete="off"
        value={state.search}
        onInput={({ currentTarget }) =>
          update({ search: currentTarget.value }, state.search ? "replace" : "push")
        }
      />
      {result ? <output aria-label="Matched share">{result}</output> : <kbd>/</kbd>}
    </label>
  );
}

export function EventSwitch({ analysis: { events, selection, update } }: ViewProps) {
  return (
    <div class="segments" role="group" aria-label="Event">
      {events.map((event) => (
        <button key={event} aria-pressed={event === selection.event} onClick={() => update({ event })}>
          {EVENT_TITLES[event]}
        </button>
      ))}
    </div>
  );
}

export function Toggles({ analysis, flags }: ViewProps & { flags: readonly Flag[] }) {
  // Imported profiles do not say which frames are native or the framework's.
  const knowsKinds = useMemo(
    () => analysis.report.methods.some(({ kind }) => kind === "managed" || kind === "script"),
    [],
  );
  const applies = {
    invert: true,
    collapse: true,
    hideNative: knowsKinds,
    hideFramework: knowsKinds,
    hideIdle: analysis.selection.event === "wall",
  };
  const isShown = (flag: Flag) => flags.includes(flag) && (applies[flag] || analysis.state[flag]);
  return (
    <>
      {TOGGLES.filter(({ flag }) => isShown(flag)).map(({ flag, key, title, help }) => (
        <button
          key={flag}
          class="toggle"
          title={`${help} (${key})`}
          aria-pressed={analysis.state[flag]}
          onClick={() => toggle(analysis, flag)}
        >
          {title}
        </button>
      ))}
    </>
  );
}
