import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Update, ViewState } from "../state";
import { usePage } from "./parts";

export interface Column<Row> {
  id: string;
  title: string;
  /** A class of the style sheet. Figures sort largest first, and the others from A to Z. */
  kind: "figure" | "wide-figure" | "name" | "text";
  value: (row: Row) => number | string;
  show: (row: Row) => ComponentChildren;
}

/** A figure that is not known sorts last. */
export function figureColumn<Row>(
  id: string,
  title: string,
  value: (row: Row) => number | null | undefined,
  format: (value: number) => string,
): Column<Row> {
  const show = (row: Row) => {
    const figure = value(row);
    return typeof figure === "number" ? format(figure) : "–";
  };
  return { id, title, kind: "figure", value: (row) => value(row) ?? -Infinity, show };
}

export function textColumn<Row>(
  id: string,
  title: string,
  kind: "name" | "text",
  value: (row: Row) => string,
): Column<Row> {
  return { id, title, kind, value, show: (row) => <bdi title={value(row)}>{value(row)}</bdi> };
}

interface Props<Row> {
  analysis: { state: ViewState; update: Update };
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  defaultSort: string;
  isPicked: (row: Row) => boolean;
  pick: (row: Row) => void;
}

function moveFocus(event: KeyboardEvent): void {
  const row = event.currentTarget as HTMLElement;
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  if (next instanceof HTMLElement) next.focus();
  else if (event.key === "Enter" || event.key === " ") row.click();
  else return;
  event.preventDefault();
}

export function Table<Row>({ analysis, label, rows, columns, defaultSort, isPicked, pick }: Props<Row>) {
  const { sort } = analysis.state;
  const reversed = sort.startsWith("-");
  const byId = (id: string) => columns.find((column) => column.id === id);
  const sorter = byId(sort.replace(/^-/, "")) ?? byId(defaultSort) ?? columns[0];
  const descending = sorter.kind.endsWith("figure") !== reversed;
  const sorted = useMemo(() => {
    const keyed = rows.map((row) => ({ row, key: sorter.value(row) }));
    keyed.sort((a, b) => (a.key === b.key ? 0 : a.key < b.key === descending ? 1 : -1));
    return keyed.map(({ row }) => row);
  }, [rows, sorter.id, descending]);
  const [shown, more] = usePage(sorted, 200);

  return (
    <div class="scroller">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.id}
                class={column.kind}
                aria-sort={column === sorter ? (descending ? "descending" : "ascending") : undefined}
              >
                <button
                  onClick={() =>
                    analysis.update({ sort: (column === sorter && !reversed ? "-" : "") + column.id })
                  }
                >
                  {column.title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, index) => (
            <tr
              key={index}
              tabIndex={index === 0 ? 0 : -1}
              aria-selected={isPicked(row)}
              onClick={() => pick(row)}
              onKeyDown={moveFocus}
            >
              {columns.map((column) => (
                <td key={column.id} class={column.kind}>
                  {column.show(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <p class="empty">Nothing matches.</p>}
      {more}
    </div>
  );
}
