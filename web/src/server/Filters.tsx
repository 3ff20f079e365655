// The row above the chart: label filters, and what is compared.
import { useState } from "preact/hooks";
import { usePage } from "../ui/parts";
import type { Process } from "./api";
import { Choice, Menu } from "./controls";
import type { Comparison, Go, Place } from "./place";
import { labelOf, valuesOf } from "./question";
import { processName } from "./Sidebar";

interface Props {
  place: Place;
  go: Go;
  /** Those that the filters leave. */
  processes: Process[];
}

const MODES: [Comparison, string][] = [
  ["", "Explore"],
  ["ranges", "Compare ranges"],
  ["versions", "Compare versions"],
];

export function labelNames(processes: Process[]): string[] {
  return [...new Set(processes.flatMap(({ labels }) => Object.keys(labels)))].sort();
}

function Values({ name, values, add }: { name: string; values: string[]; add: (value: string) => void }) {
  const [shown, more] = usePage(values, 6);
  return (
    <div role="group" aria-label={name}>
      <h3>{name}</h3>
      {shown.map((value) => (
        <button key={value} class="row" title={value} onClick={() => add(value)}>
          <bdi>{value}</bdi>
        </button>
      ))}
      {more}
    </div>
  );
}

function LabelList({ place, processes, add }: Props & { add: (name: string, value: string) => void }) {
  const [search, setSearch] = useState("");
  const isFound = (text: string) => text.toLowerCase().includes(search.trim().toLowerCase());
  const lists = labelNames(processes)
    .filter((name) => !Object.hasOwn(place.labels, name))
    .map((name) => ({
      name,
      values: valuesOf(processes, name).filter((value) => isFound(`${name}=${value}`)),
    }))
    .filter(({ values }) => values.length)
    // Labels that tell processes apart come first, and those that tell each one apart after the broader ones.
    .sort((a, b) => (a.values.length - 1 || 1e9) - (b.values.length - 1 || 1e9));
  return (
    <>
      <input
        aria-label="Find a label"
        placeholder="Find a label or a value"
        ref={(input) => input?.focus()}
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
      {lists.map((list) => (
        <Values key={list.name} {...list} add={(value) => add(list.name, value)} />
      ))}
      {!lists.length && <p class="muted">No more labels.</p>}
    </>
  );
}

function Chip({ name, value, remove }: { name: string; value: string; remove: () => void }) {
  return (
    <button class="toggle chip" aria-pressed title="Remove this filter" onClick={remove}>
      <bdi>
        {name} = <b>{value || "(none)"}</b>
      </bdi>
      <span aria-hidden>×</span>
    </button>
  );
}

export function Filters(props: Props) {
  const { place, go, processes } = props;
  const labels = Object.entries(place.labels);
  const process = { labels: place.process, command: "", first: 0, last: 0 };
  const splitting = labelNames(processes).filter((name) => valuesOf(processes, name).length > 1);
  // One process has one version.
  const versions = { range: undefined, process: {}, by: place.by === "endpoint" ? "version" : place.by };
  return (
    <div class="filters">
      <div class="segments" role="group" aria-label="Mode">
        {MODES.map(([compare, title]) => (
          <button
            key={compare}
            aria-pressed={compare === place.compare}
            onClick={() =>
              go({ compare, baseRange: undefined, trace: "", ...(compare === "versions" && versions) })
            }
          >
            {title}
          </button>
        ))}
      </div>
      {labels.map(([name, value]) => (
        <Chip
          key={name}
          {...{ name, value }}
          remove={() => go({ labels: Object.fromEntries(labels.filter(([other]) => other !== name)) })}
        />
      ))}
      {Object.keys(place.process).length > 0 && (
        <Chip
          name="process"
          value={`${processName(process)} ${labelOf(process, "pid")}`.trim()}
          remove={() => go({ process: {} })}
        />
      )}
      {place.trace && <Chip name="trace" value={place.trace} remove={() => go({ trace: "" })} />}
      <Menu label="Add filter">
        {(close) => (
          <LabelList
            {...props}
            add={(name, value) => {
              close();
              go({ labels: { ...place.labels, [name]: value } });
            }}
          />
        )}
      </Menu>
      {processes.length > 0 && (
        <span class="split muted">
          By{" "}
          <Choice
            label="Split by"
            value={place.by}
            values={["version", ...(place.compare === "versions" ? [] : ["endpoint"]), ...splitting]}
            choose={(by) => go({ by, before: "", after: "" })}
          />
        </span>
      )}
    </div>
  );
}
