import { render } from "preact";
import { loadPage } from "./data/load";
import "./styles/theme.css";
import "./styles/page.css";
import "./styles/views.css";
import "./styles/answers.css";
import { App } from "./ui/App";
import { HeapPage } from "./ui/HeapPage";
import { titleOf } from "./ui/Overview";

async function start(root: HTMLElement): Promise<void> {
  try {
    const page = await loadPage(root.dataset.source);
    document.title = `${"heap" in page ? page.heap.subject : titleOf(page)} · hotprobe`;
    root.replaceChildren();
    render("heap" in page ? <HeapPage heap={page.heap} /> : <App report={page} />, root);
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
