// The page of `hotprobe heap`: what fills a heap, what grew, and what holds it.
import { useMemo } from "preact/hooks";
import type { Heap, HeapPaths, HeapType } from "../data/heap";
import { formatCount, formatWeight, plural } from "../format";
import { useViewState } from "../state";
import { useTheme } from "./hooks";
import { Logo, Share, ThemeButton, usePage } from "./parts";
import { type Column, figureColumn, Table, textColumn } from "./Table";

type Row = HeapType & { countChange?: number; bytesChange?: number };

const formatBytes = (bytes: number) => formatWeight(bytes, "bytes");
const signed = (format: (size: number) => string) => (change: number) =>
  change ? (change > 0 ? "+" : "−") + format(Math.abs(change)) : "0";

function rowsOf({ types, growth = [] }: Heap): Row[] {
  const rows = new Map<string, Row>();
  // Types of one name in two modules are one row, as they are in the growth.
  for (const type of types.filter(({ root }) => !root)) {
    const { count = 0, bytes = 0, retained = 0 } = rows.get(type.name) ?? {};
    rows.set(type.name, {
      ...type,
      count: count + type.count,
      bytes: bytes + type.bytes,
      retained: retained + type.retained,
    });
  }
  for (const { name, count, bytes, count_change: countChange, bytes_change: bytesChange } of growth)
    rows.set(name, {
      name,
      count,
      bytes,
      retained: 0,
      root: false,
      ...rows.get(name),
      countChange,
      bytesChange,
    });
  return [...rows.values()];
}

/** When room is short, the start of the namespace is cut. */
function TypeName({ name }: { name: string }) {
  const namespace = /^[\w.\\]*[.\\]/.exec(name)?.[0] ?? "";
  return (
    <span class="method" title={name} aria-label={name}>
      <span class="owner">
        <bdi>{namespace}</bdi>
      </span>
      <bdi class="function">{name.slice(namespace.length)}</bdi>
    </span>
  );
}

function columnsOf(heap: Heap): Column<Row>[] {
  const size = (id: "bytes" | "retained", title: string): Column<Row> => ({
    ...{ id, title, kind: "wide-figure", value: (row) => row[id] },
    show: (row) => (
      <>
        {formatBytes(row[id])} <Share share={row[id] / (heap.bytes || 1)} />
      </>
    ),
  });
  const changes = [
    figureColumn<Row>(
      "countChange",
      "More objects",
      ({ countChange }) => countChange ?? 0,
      signed(formatCount),
    ),
    figureColumn<Row>("growth", "Growth", ({ bytesChange }) => bytesChange ?? 0, signed(formatBytes)),
  ];
  return [
    {
      ...textColumn<Row>("name", "Type", "name", ({ name }) => name),
      show: ({ name }) => <TypeName name={name} />,
    },
    ...(heap.base ? changes : []),
    figureColumn<Row>("count", "Objects", ({ count }) => count, formatCount),
    size("bytes", "Size"),
    size("retained", "Retained"),
  ];
}

function Paths({ found }: { found: HeapPaths }) {
  const [shown, more] = usePage(
    [...found.paths].sort((a, b) => b.bytes - a.bytes),
    4,
  );
  return (
    <section aria-label="Paths from roots">
      {shown.map(({ count, bytes, steps }, index) => (
        <div class="path" key={index}>
          <h3>
            {plural(count, "object")} <span>{formatBytes(bytes)}</span>
          </h3>
          {steps.map(({ name, repeats, internal }, depth) => (
            <code key={depth} class={internal ? "muted" : ""}>
              {depth > 0 && "↳ "}
              <bdi>{name}</bdi>
              {repeats && " (a chain)"}
            </code>
          ))}
        </div>
      ))}
      {more}
      {found.unreachable > 0 && <p class="muted">No root leads to {plural(found.unreachable, "object")}.</p>}
    </section>
  );
}

function Holders({ heap }: { heap: Heap }) {
  return (
    <section aria-label="Largest holders">
      <h3>
        Largest holders <span>with all that only they keep</span>
      </h3>
      {heap.holders.map(({ name, retained, through }, index) => (
        <div class="row" key={index} title={through ? `${name}, through ${through}` : name}>
          <bdi>{name}</bdi>
          <span class="muted">{formatBytes(retained)}</span>
          <Share share={retained / (heap.bytes || 1)} />
        </div>
      ))}
    </section>
  );
}

export function HeapPage({ heap }: { heap: Heap }) {
  const [state, update] = useViewState();
  const theme = useTheme(state.theme);
  const all = useMemo(() => rowsOf(heap), [heap]);
  const rows = useMemo(
    () => all.filter(({ name }) => name.toLowerCase().includes(state.search.trim().toLowerCase())),
    [state.search],
  );
  const chosen = state.method;
  const paths = [heap.why, ...(heap.largest ?? [])].find(
    (each) => each?.types.length === 1 && each.types[0] === chosen,
  );
  const facts = [
    formatBytes(heap.bytes),
    plural(heap.objects, "object"),
    heap.base && `${signed(formatBytes)(heap.bytes - heap.base.bytes)} since the base`,
  ];
  return (
    <>
      <header class="top">
        <span class="brand">
          <Logo />
        </span>
        <h1>{heap.subject}</h1>
        <ul class="facts">{facts.map((fact) => fact && <li key={fact}>{fact}</li>)}</ul>
        <ThemeButton switchTheme={() => update({ theme: theme === "dark" ? "light" : "dark" }, "replace")} />
      </header>
      <main class="card">
        <div class="toolbar">
          <label class="search">
            <input
              aria-label="Search"
              placeholder="Search types"
              value={state.search}
              onInput={({ currentTarget }) =>
                update({ search: currentTarget.value }, state.search ? "replace" : "push")
              }
            />
          </label>
        </div>
        <div class="view">
          <Table
            analysis={{ state, update }}
            label="Types"
            rows={rows}
            columns={columnsOf(heap)}
            defaultSort={heap.base ? "growth" : "bytes"}
            isPicked={({ name }) => name === chosen}
            pick={({ name }) => update({ method: name === chosen ? "" : name })}
          />
          <aside aria-label="Type" class={chosen ? "sheet" : ""}>
            {chosen ? (
              <>
                <header>
                  <h2>{chosen}</h2>
                  <button class="icon" aria-label="Close" onClick={() => update({ method: "" })}>
                    ×
                  </button>
                </header>
                {paths ? (
                  <Paths found={paths} />
                ) : (
                  <p class="muted">
                    The page has the paths to the largest types. For this one, give its name to --why.
                  </p>
                )}
              </>
            ) : (
              <>
                <Holders heap={heap} />
                {heap.why && <Paths found={heap.why} />}
              </>
            )}
          </aside>
        </div>
      </main>
      <footer>
        {heap.unreachable.objects > 0 && <span>No root leads to {formatBytes(heap.unreachable.bytes)}.</span>}
        {heap.notes.map((note) => (
          <span key={note}>Note: {note}</span>
        ))}
      </footer>
    </>
  );
}
