// One service: asks the server what its place needs, and lays the answers out.
import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Delete, Download, Share } from "./Actions";
import { Answer, type Viewer } from "./Answer";
import { askJson, askMerged, type Mark, type Process, type Processes, selector, type Service } from "./api";
import { askChart } from "./bars";
import type { Flag } from "./Chart";
import { Brand } from "./controls";
import { History } from "./History";
import { type Go, linkTo, type Place, spanOf } from "./place";
import { extentOf, filtersOf, labelOf, matches, questionOf, shownOf, valuesOf } from "./question";
import { runtimesText, Sidebar } from "./Sidebar";
import { now, type Period } from "./time";
import { SpanMenu } from "./TimeMenus";
import { useFetched } from "./use-fetched";

interface Props {
  services: Service[];
  service: Service;
  place: Place;
  go: Go;
  /** Changes when all should be asked again. */
  round: number;
  refresh: () => void;
  /** Only for one who may write. */
  removed?: (profiles: number, isWhole: boolean) => void;
  viewer: Viewer;
  /** The end of the header. */
  children: ComponentChildren;
}

/** Each version but the first. */
function deploysOf(processes: Process[], span: Period): Flag[] {
  return valuesOf(processes, "version")
    .slice(1)
    .map((version): Flag => ({
      kind: "deploy",
      time: extentOf(processes.filter((process) => labelOf(process, "version") === version)).from,
      text: `Version ${version} began`,
    }))
    .filter(({ time }) => time >= span.from && time < span.to);
}

/** The service as the page has taken it. It follows new profiles, but not while a part of the old is chosen. */
function useFollowed(service: Service, place: Place, { state }: Viewer, round: number): Service {
  const taken = useRef({ service, round });
  const isExamined =
    state.range !== undefined ||
    state.window !== undefined ||
    state.threads.length > 0 ||
    state.request !== "";
  const isFixed = typeof place.span === "object" || place.range !== undefined;
  if ((!isExamined && !isFixed) || round !== taken.current.round) taken.current = { service, round };
  return taken.current.service;
}

export function ServiceView({ services, place, go, refresh, removed, viewer, children, ...given }: Props) {
  const service = useFollowed(given.service, place, viewer, given.round);
  const round = `${given.round} ${service.last}`;
  const clock = useMemo(now, [round, typeof place.span === "number" && place.span]);
  const span = spanOf(place, service, clock);
  const filters = filtersOf(place);

  // The version before may have ended long before the span.
  const listed = selector(
    service.name,
    place.labels,
    place.compare === "versions" ? { from: 0, to: service.last + 1 } : span,
  );
  const list = useFetched((signal) => askJson<Processes>("processes", listed, { signal }), [listed, round]);
  const all = list.value?.processes ?? [];
  const processes = place.compare === "versions" ? all : all.filter((process) => matches(process, filters));
  const values = valuesOf(processes, place.by);

  const split = { by: place.by, event: viewer.state.event };
  const chart = useFetched(
    (signal) => askChart(service.name, filters, span, split, signal),
    [filters, span, split, round],
  );
  const marks = useFetched(
    (signal) => askJson<{ marks: Mark[] }>("marks", selector(service.name, filters, span), { signal }),
    [filters, span, round],
  );
  const flags = [
    ...deploysOf(all, span),
    ...(marks.value?.marks ?? []).map(({ time, rule, cause }): Flag => ({
      kind: "trigger",
      time,
      text: `${rule}: ${cause}`,
    })),
  ];
  // A comparison goes by the processes, so it waits for their list.
  const question = place.compare && list.loading ? undefined : questionOf(place, span, processes);
  const isWaiting = !question && list.loading;
  const answer = useFetched(
    async (signal) =>
      isWaiting
        ? new Promise<never>(() => undefined)
        : question && askMerged(question.route, question.parameters, signal),
    [question?.route, question?.parameters, isWaiting, round],
  );
  // Profiles that come later must not change what a link shows.
  const shared = { from: span.from, to: Math.max(span.from + 1, Math.min(span.to, service.last + 1)) };
  const pinned = {
    ...place,
    span: place.range ? span : shared,
    before: question?.before ?? "",
    after: question?.after ?? "",
  };
  const shownEvents: string[] = answer.value?.report.profile.events ?? [];

  return (
    <>
      <header class="top">
        <Brand />
        <h1>
          <bdi>{service.name}</bdi>
        </h1>
        <ul class="facts">{service.runtimes.length > 0 && <li>{runtimesText(service)}</li>}</ul>
        <SpanMenu {...{ place, span, go }} />
        <button class="toggle" onClick={refresh}>
          Refresh
        </button>
        <Share query={linkTo(pinned)} />
        {question && (
          <Download
            {...{ question, service: service.name }}
            event={shownEvents.includes(viewer.state.event) ? viewer.state.event : ""}
          />
        )}
        {removed && question?.route === "profile" && !place.trace && (
          <Delete
            key={JSON.stringify(question.side)}
            service={service.name}
            chosen={shownOf(question, processes)}
            profiles={answer.loading ? 0 : (answer.value?.profiles ?? 0)}
            done={removed}
          />
        )}
        {children}
      </header>
      <div class="columns">
        <Sidebar {...{ services, place, go }} processes={all} />
        <div class="workspace">
          <History
            {...{ place, go, span, question, chart, processes, values, flags }}
            event={viewer.state.event}
          />
          <Answer {...{ answer, place, go, refresh, viewer }} />
        </div>
      </div>
    </>
  );
}
