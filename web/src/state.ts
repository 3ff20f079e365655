// Everything that the reader has chosen. It lives in the URL's fragment, so a link or a reload restores it.
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import type { Interval } from "./data/model";

export interface ViewState {
  /** Empty text means the default, here and below. */
  view: string;
  event: string;
  search: string;
  /** The key of the chosen method. */
  method: string;
  /** Only the samples of this endpoint count. */
  endpoint: string;
  /** The span id of the request that is open. Only its samples count. */
  request: string;
  /** The key of the method at which the flame graph begins. */
  root: string;
  /** A column of the table in view, after "-" when the order is reversed. */
  sort: string;
  theme: string;
  invert: boolean;
  collapse: boolean;
  hideNative: boolean;
  hideFramework: boolean;
  /** Idle threads count in the wall flame graph, and not in hot stacks, unless these say otherwise. */
  hideIdle: boolean;
  showIdle: boolean;
  hideLanes: boolean;
  /** The keys of the methods from the root of the flame graph to the zoomed box. */
  zoom: string[];
  threads: number[];
  range: Interval | undefined;
  /** The stretch of time that the timeline magnifies. */
  window: Interval | undefined;
}

export type Update = (change: Partial<ViewState>, history?: "push" | "replace") => void;

function parseInterval(text: string): Interval | undefined {
  const [start, end] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1e9));
  return Number.isFinite(end) && start < end ? { start, end } : undefined;
}

function parse(fragment: string): ViewState {
  const fields = new URLSearchParams(fragment.slice(1));
  const text = (name: keyof ViewState) => fields.get(name) ?? "";
  const flag = (name: keyof ViewState) => text(name) === "1";
  const list = (name: keyof ViewState) => text(name).split(".").filter(Boolean);
  return {
    view: text("view"),
    event: text("event"),
    search: text("search"),
    method: text("method"),
    endpoint: text("endpoint"),
    request: text("request"),
    root: text("root"),
    sort: text("sort"),
    theme: text("theme"),
    invert: flag("invert"),
    collapse: flag("collapse"),
    hideNative: flag("hideNative"),
    hideFramework: flag("hideFramework"),
    hideIdle: flag("hideIdle"),
    showIdle: flag("showIdle"),
    hideLanes: flag("hideLanes"),
    zoom: list("zoom"),
    threads: list("threads").map(Number),
    range: parseInterval(text("range")),
    window: parseInterval(text("window")),
  };
}

function fieldText(value: ViewState[keyof ViewState]): string {
  if (!value) return "";
  if (value === true) return "1";
  if (typeof value === "string") return value;
  return Array.isArray(value) ? value.join(".") : `${value.start / 1e9}-${value.end / 1e9}`;
}

function toFragment(state: ViewState): string {
  const names = Object.keys(state) as (keyof ViewState)[];
  const fields = names.map((name) => [name, fieldText(state[name])]).filter(([, text]) => text);
  return `#${new URLSearchParams(fields).toString()}`;
}

export function useViewState(): [ViewState, Update] {
  const [state, setState] = useState(() => parse(location.hash));
  const latest = useRef(state);
  useEffect(() => {
    const restore = () => setState((latest.current = parse(location.hash)));
    addEventListener("popstate", restore);
    return () => removeEventListener("popstate", restore);
  }, []);
  const update = useCallback<Update>((change, mode = "push") => {
    const before = toFragment(latest.current);
    setState((latest.current = { ...latest.current, ...change }));
    const fragment = toFragment(latest.current);
    if (fragment === before) return;
    if (mode === "push") history.pushState(null, "", fragment);
    else history.replaceState(null, "", fragment);
  }, []);
  return [state, update];
}
