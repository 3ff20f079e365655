import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { askJson, type Parameters, type Uploaded } from "./api";
import { Problem } from "./controls";
import { messageOf } from "./use-fetched";

interface Props {
  service: string;
  done: (uploaded: Uploaded) => void;
  close: () => void;
}

function send(form: HTMLFormElement): Promise<Uploaded> {
  const fields = new FormData(form);
  const labels = (fields.get("labels") as string).split("\n").map((line) => line.trim());
  const parameters: Parameters = [
    ["service", (fields.get("service") as string).trim()],
    ...labels.filter(Boolean).map((pair): Parameters[number] => ["label", pair.replace(/\s*=\s*/, "=")]),
  ];
  const headers = { "Content-Type": "application/octet-stream" };
  return askJson("recordings", parameters, { method: "POST", headers, body: fields.get("file") });
}

export function Upload({ service, done, close }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const [isSending, setSending] = useState(false);
  const [error, setError] = useState("");
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    setSending(true);
    setError("");
    send(event.currentTarget as HTMLFormElement).then(done, (cause: unknown) => {
      setSending(false);
      setError(messageOf(cause));
    });
  };
  return (
    <dialog ref={dialog} aria-label="Upload a file" onClose={close}>
      <h2>Upload a file</h2>
      <form class="form" onSubmit={submit}>
        <label>
          <span>
            File <span class="muted">.hotprobe, .nettrace, pprof, folded, speedscope or perf script</span>
          </span>
          <input type="file" name="file" required />
        </label>
        <label>
          Service
          <input name="service" required autocomplete="off" defaultValue={service} />
        </label>
        <label>
          <span>
            Labels <span class="muted">optional, one on each line</span>
          </span>
          <textarea name="labels" rows={2} placeholder="version=1.4.2" spellcheck={false} />
        </label>
        {error && <Problem message={error} />}
        <div class="buttons">
          <button type="button" class="toggle" onClick={close}>
            Cancel
          </button>
          <button class="primary" disabled={isSending}>
            {isSending ? "Uploading…" : "Upload"}
          </button>
        </div>
      </form>
    </dialog>
  );
}
