import type { FunctionComponent } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Report, Span } from "../data/model";
import { type Update, useViewState, type ViewState } from "../state";
import { EndpointFilter, EndpointTable } from "./EndpointTable";
import { FlameGraph } from "./FlameGraph";
import { Theme } from "./hooks";
import { HotStacks } from "./HotStacks";
import { KeyList, showKeys, useShortcuts } from "./keyboard";
import logo from "./logo.svg?inline";
import { MethodPanel } from "./MethodPanel";
import { MethodTable } from "./MethodTable";
import { Details, Facts, Findings, QualityLine, titleOf } from "./Overview";
import { NoSamples } from "./parts";
import { CollectionTable, isCollection, isStartupStep, StartupTable } from "./RuntimeTables";
import { ThreadTable } from "./ThreadTable";
import { Timeline } from "./Timeline";
import { EventSwitch, type Flag, Search, Toggles } from "./Toolbar";
import { useAnalysis, type ViewProps } from "./use-analysis";

interface View {
  id: string;
  title: string;
  Body: FunctionComponent<ViewProps>;
  /** Only for a view of one event's stacks: the toggles that act on it. */
  flags?: Flag[];
  needsTimeline?: boolean;
  needsEndpoints?: boolean;
  needsSpan?: (span: Span) => boolean;
}

const SHAPE_FLAGS: Flag[] = ["collapse", "hideNative", "hideFramework", "hideIdle"];
const VIEWS: View[] = [
  { id: "flame", title: "Flame graph", Body: FlameGraph, flags: ["invert", ...SHAPE_FLAGS] },
  { id: "methods", title: "Methods", Body: MethodTable, flags: SHAPE_FLAGS },
  { id: "stacks", title: "Hot stacks", Body: HotStacks, flags: [], needsTimeline: true },
  { id: "threads", title: "Threads", Body: ThreadTable, needsTimeline: true },
  { id: "endpoints", title: "Endpoints", Body: EndpointTable, needsEndpoints: true },
  { id: "gc", title: "GC", Body: CollectionTable, needsTimeline: true, needsSpan: isCollection },
  {
    id: "startup",
    title: "JIT and loads",
    Body: StartupTable,
    needsTimeline: true,
    needsSpan: isStartupStep,
  },
  { id: "details", title: "Details", Body: Details },
];

export function useTheme(chosen: string): string {
  const [system] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [systemIsDark, setSystemIsDark] = useState(system.matches);
  useEffect(() => system.addEventListener("change", ({ matches }) => setSystemIsDark(matches)), [system]);
  const theme = chosen === "dark" || (chosen !== "light" && systemIsDark) ? "dark" : "light";
  // Set here and not in an effect: the canvases read their colours in effects that would run before it.
  document.documentElement.dataset.theme = theme;
  return theme;
}

interface Props {
  report: Report;
  state: ViewState;
  update: Update;
  switchTheme: () => void;
}

/** All that is under the header. The server's page shows it too. */
export function ReportViews({ report, state, update, switchTheme }: Props) {
  const analysis = useAnalysis(report, state, update);
  const hasTimeline = report.profile.timed && !report.baseline;
  const views = VIEWS.filter(
    ({ needsTimeline }) => !needsTimeline || (hasTimeline && report.profile.threads.length),
  )
    .filter(({ needsEndpoints }) => !needsEndpoints || report.profile.endpoints.length)
    .filter(({ needsSpan }) => !needsSpan || report.profile.spans.some(needsSpan));
  // Without samples, the spans are what there is to see.
  const opening =
    (report.profile.series.length === 0 && views.find(({ needsSpan }) => needsSpan)) || views[0];
  const view = views.find(({ id }) => id === state.view) ?? opening;
  useShortcuts(
    analysis,
    views.map(({ id }) => id),
    switchTheme,
  );
  const isEmpty = view.flags && !analysis.current.weight && !analysis.baseline?.weight;

  return (
    <>
      <Findings report={report} />
      {hasTimeline && <Timeline analysis={analysis} />}
      <main class="card">
        <div class="toolbar">
          <nav role="tablist">
            {views.map(({ id, title }) => (
              <button
                key={id}
                role="tab"
                aria-selected={id === view.id}
                onClick={() => update({ view: id, sort: "" })}
              >
                {title}
              </button>
            ))}
          </nav>
          {view.flags && (
            <>
              <EndpointFilter analysis={analysis} />
              <Toggles analysis={analysis} flags={view.flags} />
              <EventSwitch analysis={analysis} />
              <Search analysis={analysis} />
            </>
          )}
        </div>
        <div class="view" role="tabpanel">
          {isEmpty ? <NoSamples analysis={analysis} /> : <view.Body analysis={analysis} />}
          {view.flags && !isEmpty && <MethodPanel analysis={analysis} />}
        </div>
      </main>
      <QualityLine analysis={analysis} />
      <KeyList />
    </>
  );
}

export function App({ report }: { report: Report }) {
  const [state, update] = useViewState();
  const theme = useTheme(state.theme);
  const switchTheme = () => update({ theme: theme === "dark" ? "light" : "dark" }, "replace");
  return (
    <Theme.Provider value={theme}>
      <header class="top">
        <span class="brand">
          <img src={logo} alt="" />
          hotprobe
        </span>
        <h1 title={report.profile.processes.at(0)?.command}>{titleOf(report)}</h1>
        <Facts report={report} />
        <button class="icon" aria-label="Light or dark" title="Light or dark (t)" onClick={switchTheme}>
          <i class="half-moon" />
        </button>
        <button class="icon" aria-label="Keyboard" title="Keyboard (?)" onClick={showKeys}>
          ?
        </button>
      </header>
      <ReportViews {...{ report, state, update, switchTheme }} />
    </Theme.Provider>
  );
}
