import { render } from "preact";
import { loadReport } from "./data/load";
import "./styles/theme.css";
import "./styles/page.css";
import "./styles/views.css";
import { App } from "./ui/App";
import { titleOf } from "./ui/Overview";

async function start(root: HTMLElement): Promise<void> {
  try {
    const report = await loadReport(root.dataset.source);
    document.title = `${titleOf(report)} · hotprobe`;
    root.replaceChildren();
    render(<App report={report} />, root);
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    render(
      <p class="empty" role="alert">
        This report cannot be shown: {cause}.
      </p>,
      root,
    );
  }
}

void start(document.getElementById("app") ?? document.body);
