// The first screen of a server with several services, and the way from a trace id to its service.
import { useEffect } from "preact/hooks";
import { formatShare } from "../format";
import { type Column, figureColumn, Table, textColumn } from "../ui/Table";
import type { Viewer } from "./Answer";
import { askJson, type Rank, type Service } from "./api";
import { short } from "./bars";
import { Problem } from "./controls";
import { type Go, spanAround } from "./place";
import { HOUR, momentText, type Period } from "./time";
import { useFetched } from "./use-fetched";

const COLUMNS: Column<Rank>[] = [
  textColumn("name", "Service", "name", ({ name }) => name),
  figureColumn("cores", "Cores", ({ cores }) => cores, short),
  {
    ...figureColumn<Rank>(
      "growth",
      "CPU of a process",
      ({ growth }) => growth,
      (growth) => (growth < 0 ? "−" : "+") + formatShare(Math.abs(growth)),
    ),
    kind: "wide-figure",
  },
  textColumn("version", "Version", "text", ({ version, former_version: former }) =>
    former ? `${former} → ${version}` : version,
  ),
];

export function Fleet({
  services,
  go,
  round,
  viewer,
}: {
  services: Service[];
  go: Go;
  round: number;
  viewer: Viewer;
}) {
  const to = Math.max(...services.map(({ last }) => last)) + 1;
  const ranking = useFetched(
    (signal) =>
      askJson<{ services: Rank[] }>(
        "ranking",
        [
          ["from", Math.max(0, to - HOUR)],
          ["to", to],
        ],
        { signal },
      ),
    [Math.floor(to / 60), services.length, round],
  );
  const pick = ({ name }: Rank) => {
    viewer.update({ sort: "" }, "replace");
    go({ service: name });
  };
  return (
    <main class="card fleet" aria-busy={ranking.loading}>
      <form
        class="toolbar"
        onSubmit={(event) => {
          event.preventDefault();
          go({ trace: (new FormData(event.currentTarget).get("trace") as string).trim() });
        }}
      >
        <h2>
          Services by CPU <span class="muted">in the hour up to {momentText(to)}</span>
        </h2>
        <label class="search">
          <input
            name="trace"
            aria-label="Trace id"
            placeholder="Find a trace by its id"
            spellcheck={false}
            autocomplete="off"
          />
        </label>
      </form>
      {ranking.error && <Problem message={ranking.error} />}
      {ranking.value && (
        <Table
          analysis={viewer}
          label="Services by CPU"
          rows={ranking.value.services}
          columns={COLUMNS}
          defaultSort="cores"
          isPicked={() => false}
          pick={pick}
        />
      )}
    </main>
  );
}

export function TraceFinder({ trace, go }: { trace: string; go: Go }) {
  const found = useFetched(
    (signal) =>
      askJson<{ places: (Period & { service: string })[] }>("traces", [["trace_id", trace]], { signal }),
    [trace],
  );
  const places = found.loading ? undefined : found.value?.places;
  const open = ({ service, ...period }: Period & { service: string }, mode?: "replace") =>
    go({ service, span: spanAround(period), range: period }, mode);
  useEffect(() => {
    if (places?.length === 1) open(places[0], "replace");
  }, [places]);
  return (
    <div class="card blank">
      {found.error && <Problem message={found.error} />}
      {found.loading && <p class="muted">Looking for the trace…</p>}
      {places?.length === 0 && (
        <p class="muted">No sample has this trace id. A request that is short may have had none.</p>
      )}
      {places?.map((place) => (
        <button key={place.service} class="toggle" onClick={() => open(place)}>
          <bdi>{place.service}</bdi>, {momentText(place.from)}
        </button>
      ))}
    </div>
  );
}
