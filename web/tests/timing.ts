// Times one load in a fresh browser, for bench/report.py, and prints JSON:
//   timing.js REPORT.html                  hotprobe's page, and then zooms and views in it
//   timing.js SPEEDSCOPE/index.html FILE   speedscope, opening the file
import { pathToFileURL } from "node:url";
import type { Locator, Page } from "playwright-core";
import { launch } from "./browser";
import { ReportPage } from "./report-page";

const PATIENCE_MS = 240_000;

declare global {
  interface Window {
    /** Milliseconds from the last input, or from navigation, until the flame graph was on screen. */
    drawnAfter?: number;
  }
}

/** Both viewers write frame names on a 2D canvas as the last step of drawing, so one watch serves both. */
function watchDrawing(): void {
  let start = 0;
  let waiting = true;
  for (const input of ["click", "change"]) {
    const restart = ({ timeStamp }: Event) => {
      [start, waiting, window.drawnAfter] = [timeStamp, true, undefined];
    };
    addEventListener(input, restart, true);
  }
  const canvas = CanvasRenderingContext2D.prototype;
  canvas.fillText = new Proxy(Reflect.get(canvas, "fillText"), {
    apply(fillText, context, parameters: Parameters<typeof canvas.fillText>) {
      if (waiting && /Get|^all /.test(parameters[0])) {
        waiting = false;
        requestAnimationFrame(() => setTimeout(() => (window.drawnAfter = performance.now() - start)));
      }
      Reflect.apply(fillText, context, parameters);
    },
  });
}

async function timer(page: Page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuSeconds = async () =>
    (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")
      ?.value ?? NaN;
  return async (action: () => Promise<unknown>) => {
    const before = await cpuSeconds();
    await action();
    const drawn = await page.waitForFunction(() => window.drawnAfter, null, { polling: 20 });
    return { seconds: Number(await drawn.jsonValue()) / 1000, cpuSeconds: (await cpuSeconds()) - before };
  };
}

/** Milliseconds until the frame after the click. */
function timeClick(target: Locator): Promise<number> {
  return target.evaluate((element: HTMLElement) => {
    const start = performance.now();
    element.click();
    return new Promise<number>((resolve) =>
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start))),
    );
  });
}

/** Each view, then one request and one endpoint. */
async function timeViews(page: Page): Promise<Record<string, number>> {
  const clicks: Record<string, number> = {};
  const tabs = page.locator("nav button");
  for (const tab of (await tabs.all()).slice(1)) clicks[await tab.innerText()] = await timeClick(tab);
  for (const view of ["Requests", "Endpoints"]) {
    await tabs.filter({ hasText: view }).click();
    clicks[`one of ${view}`] = await timeClick(page.locator("tbody tr").first());
    await page.keyboard.press("Escape");
  }
  return clicks;
}

const [viewer, file] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1600, height: 1000 }, offline: true });
  page.setDefaultTimeout(file ? PATIENCE_MS : PATIENCE_MS / 10);
  await page.addInitScript(watchDrawing);
  const time = await timer(page);
  const open = () => page.goto(pathToFileURL(viewer).href);
  const zooms = [];
  if (file) await open();
  const load = await time(file ? () => page.setInputFiles("#file", file) : open);
  if (!file) {
    const report = new ReportPage(page);
    for (const inverted of [false, true]) {
      if (inverted) await time(() => report.press("Invert"));
      // The left edge has the widest box of each row, and so the most below it.
      for (const depth of inverted ? [1, 3, 0] : [22, 5, 1, 6])
        zooms.push(await time(() => report.clickFlame(depth, 0.002)));
    }
  }
  console.log(JSON.stringify({ load, zooms, clicks: file ? {} : await timeViews(page) }));
} finally {
  await browser.close();
}
