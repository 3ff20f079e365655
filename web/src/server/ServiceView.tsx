// One service: asks the server what its place needs, and lays the answers out.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { Download, Share } from "./Actions";
import { Answer, type Viewer } from "./Answer";
import { askJson, askMerged, type Processes, selector, type Service } from "./api";
import { askChart, MOST_PARTS } from "./bars";
import { Brand } from "./controls";
import { History } from "./History";
import { type Go, linkTo, type Place, spanOf } from "./place";
import { filtersOf, matches, questionOf, valuesOf } from "./question";
import { runtimesText, Sidebar } from "./Sidebar";
import { now } from "./time";
import { SpanMenu } from "./TimeMenus";
import { useFetched } from "./use-fetched";

interface Props {
  services: Service[];
  service: Service;
  place: Place;
  go: Go;
  /** Changes when all should be asked again. */
  round: string | undefined;
  refresh: () => void;
  viewer: Viewer;
  /** The end of the header. */
  children: ComponentChildren;
}

export function ServiceView({ services, service, place, go, round, refresh, viewer, children }: Props) {
  const clock = useMemo(now, [round, typeof place.span === "number" && place.span]);
  const span = spanOf(place, service, clock);
  const filters = filtersOf(place);

  const listed = selector(service.name, place.labels, span);
  const list = useFetched((signal) => askJson<Processes>("processes", listed, { signal }), [listed, round]);
  const all = list.value?.processes ?? [];
  const processes = all.filter((process) => matches(process, filters));
  const values = valuesOf(processes, place.by);

  const split = { by: place.by, values: values.length > 1 ? values.slice(-MOST_PARTS) : [] };
  const chart = useFetched(
    (signal) => askChart(service.name, filters, span, split, signal),
    [service.name, filters, span, split, round],
  );
  const question = questionOf(place, span, values);
  const answer = useFetched(
    async (signal) => question && askMerged(question.route, question.parameters, signal),
    [question?.route, question?.parameters, round],
  );
  const pinned = { ...place, span, before: question?.before ?? "", after: question?.after ?? "" };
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
        {children}
      </header>
      <div class="columns">
        <Sidebar {...{ services, place, go }} processes={all} />
        <div class="workspace">
          <History {...{ place, go, span, question, chart, processes, values }} event={viewer.state.event} />
          <Answer
            {...{ place, go, refresh, viewer }}
            answer={{ ...answer, loading: answer.loading || (!question && list.loading) }}
          />
        </div>
      </div>
    </>
  );
}
