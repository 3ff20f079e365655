// The services, and under the chosen one its processes.
import { useState } from "preact/hooks";
import { formatCount } from "../format";
import { usePage } from "../ui/parts";
import type { Process, Service } from "./api";
import { type Go, parsePlace, type Place } from "./place";
import { labelOf, matches, onlyLabelsOf, shortened } from "./question";
import { ageText, periodText } from "./time";

const RUNTIME_TITLES = new Map([
  ["dotnet", ".NET"],
  ["php", "PHP"],
]);
const SEARCH_FROM = 8;

export function runtimesText({ runtimes }: Service): string {
  return runtimes.map((runtime) => RUNTIME_TITLES.get(runtime) ?? runtime).join(", ");
}

export function processName(process: Process): string {
  const where = ["pod", "host", "node", "container"].map((name) => labelOf(process, name)).find(Boolean);
  return where ?? (process.command || "imported");
}

function ProcessList({ processes, place, go }: { processes: Process[]; place: Place; go: Go }) {
  const [shown, more] = usePage(processes, 12);
  return (
    <div class="processes" role="group" aria-label="Processes">
      {shown.map((process) => {
        const pid = labelOf(process, "pid");
        const isChosen = Object.keys(place.process).length > 0 && matches(process, place.process);
        const labels = Object.entries(process.labels).map(([name, value]) => `${name} = ${value}`);
        return (
          <button
            key={labels.join()}
            class="item"
            aria-pressed={isChosen}
            title={[process.command, periodText({ from: process.first, to: process.last }), ...labels].join(
              "\n",
            )}
            onClick={() => go({ process: isChosen ? {} : onlyLabelsOf(process.labels, processes) })}
          >
            <bdi>{shortened(processName(process))}</bdi>
            <small>
              {[pid && `pid ${pid}`, labelOf(process, "version"), ageText(process.last)]
                .filter(Boolean)
                .join(" · ")}
            </small>
          </button>
        );
      })}
      {more}
    </div>
  );
}

export function Sidebar(props: { services: Service[]; processes: Process[]; place: Place; go: Go }) {
  const { services, place, go } = props;
  const [search, setSearch] = useState("");
  const found = services.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const [shown, more] = usePage(found, 100);
  // "The last hour" means as much for the next service; fixed times and labels do not.
  const open = (service: string) =>
    go({ ...parsePlace(""), service, span: typeof place.span === "number" ? place.span : undefined });
  return (
    <section class="card sidebar" aria-label="Services">
      <h3>
        Services <span>{services.length}</span>
      </h3>
      {services.length >= SEARCH_FROM && (
        <input
          aria-label="Find a service"
          placeholder="Find a service"
          value={search}
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        />
      )}
      <div class="scroller">
        {shown.map((service) => (
          <div key={service.name}>
            <button
              class="item service"
              aria-current={service.name === place.service}
              title={service.name}
              onClick={() => open(service.name)}
            >
              <bdi>{service.name}</bdi>
              <small>
                {[
                  runtimesText(service),
                  `${formatCount(service.processes)} ${service.processes === 1 ? "process" : "processes"}`,
                  ageText(service.last),
                ]
                  .filter(Boolean)
                  .join(" · ")}
              </small>
            </button>
            {service.name === place.service && <ProcessList {...props} />}
          </div>
        ))}
        {more}
      </div>
    </section>
  );
}
