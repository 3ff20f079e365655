// Ways to take what is on the page elsewhere.
import { useEffect, useState } from "preact/hooks";
import { addressOf, type Parameters } from "./api";
import { Menu } from "./controls";
import type { Question } from "./question";

const FORMATS = [
  ["pprof", "pprof", "pprof"],
  ["speedscope", "speedscope", "speedscope.json"],
  ["folded", "Folded stacks", "folded"],
  ["hotprobe", "Recording", "hotprobe"],
];

export function Download({
  service,
  question,
  event,
}: {
  service: string;
  question: Question;
  event: string;
}) {
  const link = (route: string, parameters: Parameters, [format, title, extension]: string[]) => (
    <a
      key={format}
      class="row"
      download={`${service}.${extension}`}
      href={addressOf(route, [
        ...parameters,
        ...(event ? [["event", event] as Parameters[number]] : []),
        ["format", format],
      ])}
    >
      <span>{title}</span>
      <span class="muted">.{extension}</span>
    </a>
  );
  const isDiff = question.route === "diff";
  return (
    <Menu label="Download">
      {(close) => (
        <div onClick={close}>
          {link(question.route, question.parameters, ["html", isDiff ? "The comparison" : "Report", "html"])}
          {isDiff && <h3>The later side</h3>}
          {FORMATS.map((format) => link("profile", isDiff ? question.side : question.parameters, format))}
        </div>
      )}
    </Menu>
  );
}

function SharedLink({ query }: { query: string }) {
  const link = new URL(query + location.hash, location.href).href;
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    // Without TLS a browser offers no clipboard, except on loopback.
    if (isSecureContext)
      navigator.clipboard.writeText(link).then(
        () => setCopied(true),
        () => setCopied(false),
      );
  }, [link]);
  return (
    <>
      <input aria-label="Link" readOnly value={link} ref={(input) => input?.select()} />
      <p class="muted">{isCopied && "Copied. "}This link keeps its times, and opens the same view.</p>
    </>
  );
}

export function Share({ query }: { query: string }) {
  return <Menu label="Share">{() => <SharedLink query={query} />}</Menu>;
}
