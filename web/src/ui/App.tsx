import type { FunctionComponent } from "preact";
import type { Profile, Report } from "../data/model";
import { type Update, useViewState, type ViewState } from "../state";
import { EndpointFilter, EndpointTable } from "./EndpointTable";
import { Findings } from "./Findings";
import { FlameGraph } from "./FlameGraph";
import { Growth } from "./Growth";
import { Theme, useTheme } from "./hooks";
import { HotStacks } from "./HotStacks";
import { KeyList, showKeys, useShortcuts } from "./keyboard";
import { MethodPanel } from "./MethodPanel";
import { MethodTable } from "./MethodTable";
import { Details, Facts, QualityLine, titleOf } from "./Overview";
import { Logo, NoSamples, ThemeButton } from "./parts";
import { Requests } from "./Requests";
import { CollectionTable, isCollection, isStartupStep, StartupTable } from "./RuntimeTables";
import { ThreadTable } from "./ThreadTable";
import { Timeline } from "./Timeline";
import { EventSwitch, type Flag, Search, Toggles } from "./Toolbar";
import { useAnalysis, type ViewProps } from "./use-analysis";
import { AwaitTable, LockTable, QueryTable } from "./WaitTables";

interface View {
  id: string;
  title: string;
  Body: FunctionComponent<ViewProps>;
  /** Only for a view of one event's stacks: the toggles that act on it. */
  flags?: Flag[];
  needsTimeline?: boolean;
  /** Only for a view that few recordings have anything for. */
  isFor?: (profile: Profile) => unknown;
  /** A comparison leaves it out, since it could show only one side. */
  isOneSided?: boolean;
}

const SHAPE_FLAGS: Flag[] = ["collapse", "hideNative", "hideFramework", "hideIdle"];
const VIEWS: View[] = [
  { id: "flame", title: "Flame graph", Body: FlameGraph, flags: ["invert", ...SHAPE_FLAGS] },
  { id: "methods", title: "Methods", Body: MethodTable, flags: SHAPE_FLAGS },
  { id: "stacks", title: "Hot stacks", Body: HotStacks, flags: [], needsTimeline: true },
  { id: "threads", title: "Threads", Body: ThreadTable, needsTimeline: true },
  {
    id: "endpoints",
    title: "Endpoints",
    Body: EndpointTable,
    isFor: (profile) => profile.endpoints.length + profile.endpointFigures.length,
  },
  {
    id: "requests",
    title: "Requests",
    Body: Requests,
    isOneSided: true,
    isFor: ({ requests }) => requests.length,
  },
  {
    id: "queries",
    title: "Queries",
    Body: QueryTable,
    isOneSided: true,
    isFor: ({ queries }) => queries.length,
  },
  { id: "awaits", title: "Awaits", Body: AwaitTable, isOneSided: true, isFor: ({ awaits }) => awaits.length },
  {
    id: "locks",
    title: "Lock holders",
    Body: LockTable,
    isOneSided: true,
    isFor: ({ lockWaits }) => lockWaits.length,
  },
  {
    id: "gc",
    title: "GC",
    Body: CollectionTable,
    isOneSided: true,
    isFor: ({ spans }) => spans.some(isCollection),
  },
  {
    id: "startup",
    title: "JIT and loads",
    Body: StartupTable,
    isOneSided: true,
    isFor: ({ spans }) => spans.some(isStartupStep),
  },
  { id: "details", title: "Details", Body: Details },
];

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
    .filter(({ isOneSided }) => !isOneSided || !report.baseline)
    .filter(({ isFor }) => !isFor || isFor(report.profile));
  const ids = views.map(({ id }) => id);
  // Without samples, the spans are what there is to see.
  const opening = (report.profile.series.length === 0 && views.find(({ isFor }) => isFor)) || views[0];
  const view = views.find(({ id }) => id === state.view) ?? opening;
  useShortcuts(analysis, ids, switchTheme);
  const isEmpty = view.flags && !analysis.current.weight && !analysis.baseline?.weight;

  return (
    <>
      {report.baseline && <Growth analysis={analysis} />}
      <Findings analysis={analysis} views={ids} />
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
          <div class="tools">
            {(view.flags ?? ["requests", "queries", "awaits"].includes(view.id)) && (
              <EndpointFilter analysis={analysis} />
            )}
            {view.flags && (
              <>
                <Toggles analysis={analysis} flags={view.flags} />
                <EventSwitch analysis={analysis} />
                <Search analysis={analysis} />
              </>
            )}
          </div>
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
          <Logo />
        </span>
        <h1 title={report.profile.processes.at(0)?.command}>{titleOf(report)}</h1>
        <Facts report={report} />
        <ThemeButton switchTheme={switchTheme} />
        <button class="icon" aria-label="Keyboard" title="Keyboard (?)" onClick={showKeys}>
          ?
        </button>
      </header>
      <ReportViews {...{ report, state, update, switchTheme }} />
    </Theme.Provider>
  );
}
