// What the page must do. tests/e2e/test_report_page.py gives each scenario its report, most of them of the
// recordings in tests/page/scripted_recordings.cpp.
import assert from "node:assert/strict";
import { eventually, type ReportPage } from "./report-page";

const ALL = "all 100.0% · 15.0 s · 1,500 samples";
const SEARCH = "Shop.Search 40.0% · 6.00 s · 600 samples";

async function typeRange({ page }: ReportPage, from: string, to: string): Promise<void> {
  await page.getByLabel("From second").fill(from);
  await page.keyboard.press("Enter");
  await page.getByLabel("To second").fill(to);
  await page.keyboard.press("Enter");
}

export const scenarios: Record<string, (report: ReportPage, ...given: string[]) => Promise<void>> = {
  async zoom(report) {
    await report.frameIs(ALL);
    await report.flameColourIs(3, 0.1, "application");
    await report.flameColourIs(3, 0.33, "framework");
    await report.flameColourIs(4, 0.33, "native");
    await report.flameColourIs(4, 0.6, "");
    await report.clickFlame(2, 0.1);
    await report.frameIs(SEARCH);
    await report.flameColourIs(4, 0.9, "native");
    await report.hoverFlame(3, 0.6);
    await report.shows("[role=tooltip]", /^Shop\.ScoreShop26\.7% · 4\.00 s/);
    await report.press("Reset zoom");
    await report.frameIs(ALL);
    await report.page.goBack();
    await report.frameIs(SEARCH);
  },

  // Of a PHP pool that serves /alpha while /pay sleeps.
  async endpoints(report) {
    await report.view("Endpoints");
    await report.shows("tbody tr", /GET \/alpha/);
    await report.page.getByRole("row", { name: "POST /pay" }).click();
    await report.view("Methods");
    await report.shows("tbody", /^(?!.*work_aaa).*Gateway::charge/s);
    await report.press(/Only POST \/pay/);
    await report.shows("tbody", /work_aaa/);
  },

  async search(report) {
    const field = report.page.getByLabel("Search");
    await field.fill("sCoRe");
    await report.shows("output", /^33\.3% matched/);
    await report.flameColourIs(3, 0.1, "match");
    // A sample counts once, though both methods match and one of them recurs.
    await field.fill("/walk|leaf/");
    await report.shows("output", /^33\.3% matched/);
    await field.fill("/(/");
    await report.shows("output", /bad pattern/);
    await field.fill("(");
    await report.shows("output", /^0\.0% matched/);
    await field.fill("pay");
    await report.view("Methods");
    await report.rowsAre("Shop.Pay | 3.00 s 20.0% | 4.00 s 26.7% | Shop");
    assert.equal(await report.page.locator("tbody tr").count(), 1);
  },

  async shape(report) {
    await report.press("Invert");
    await report.hoverFlame(1, 0.1);
    await report.shows("[role=tooltip]", /^Shop\.ScoreShop33\.3%/);
    await report.hoverFlame(2, 0.3);
    await report.shows("[role=tooltip]", /^Shop\.PayShop6\.7%/);
    await report.press("Invert");
    await report.press("Collapse recursion");
    await report.hoverFlame(5, 0.8);
    await report.shows("[role=tooltip]", /^Jobs\.LeafShop33\.3%/);
    await report.view("Methods");
    await report.press("Hide native");
    await report.shows("tbody", /System\.Text\.Encode2\.00 s 13\.3%2\.00 s/);
    await report.press("Hide framework");
    await report.shows("tbody", /Shop\.Search2\.00 s 13\.3%6\.00 s/);
    await report.press("Wall");
    await report.rowsAre("[hidden frames only] | 10.0 s 33.3% | 10.0 s 33.3% | ");
    await report.press("Hide idle");
    await report.rowsAre("Shop.Search | 6.00 s 30.0% | 6.00 s 30.0% | Shop");
  },

  async methods(report) {
    await report.panelLists(
      "Your code",
      "Shop.Score | 33.3%",
      "Jobs.Leaf | 33.3%",
      "Shop.Pay | 20.0%",
      "Shop.Search | 13.3%",
    );
    await report.view("Methods");
    await report.press("Total");
    await report.rowsAre("Shop.Main | 0 0.0% | 10.0 s 66.7% | Shop");
    await report.press("Total");
    await report.shows("tbody tr:last-child", /^Shop\.Main/);
    await report.page.getByRole("cell", { name: "Score" }).click();
    await report.panelLists(
      "Hot lines",
      "Shop.cs:21 | self 4.00 s | 80.0%",
      "Shop.cs:22 | self 1.00 s | 20.0%",
    );
    await report.panelLists("Callers", "Shop.Search | 80.0%", "Shop.Pay | 20.0%");
    await report.page.locator("aside .row", { hasText: "Search" }).click();
    await report.panelLists("Hot lines", "Shop.cs:10 | self 0 | 66.7%", "Shop.cs:11 | self 0 | 33.3%");
    await report.panelLists("Callees", "Shop.Score | 66.7%", "System.Text.Encode | 33.3%");
    await report.page.getByRole("cell", { name: "Even" }).click();
    await report.panelLists("Callees", "Jobs.Odd | 100.0%");
  },

  async range(report) {
    await report.dragRange(0.95, 0.75);
    await report.panelLists("Hottest methods", "Shop.Pay | 100.0%");
    await typeRange(report, "4", "7");
    await report.frameIs("all 100.0% · 4.00 s · 400 samples");
    // Each wall sample is longer than the range, and is cut to it.
    await report.press("Wall");
    await report.frameIs("all 100.0% · 9.00 s · 90 samples");
    await report.view("Hot stacks");
    await report.shows(".hot-stack", /Jobs\.NapShop2\.00 sown2\.00 stotal2\.00 slongest/);
    await report.view("Threads");
    await report.shows("tbody", /jobs1011\.00 s 25\.0%1\.00 s2\.00 s/);
    await report.press("Magnify");
    await report.shows(".tick", /^4 s\n4\.5 s/);
    await report.view("Flame graph");
    await typeRange(report, "6", "60");
    await report.press("Clear range");
    await report.frameIs("all 100.0% · 30.0 s · 300 samples");
  },

  async threads(report) {
    const lane = report.page.locator(".lane", { hasText: "jobs" }).locator("canvas");
    const states = ["on-cpu", "waiting"];
    await eventually(() => report.colourAt(lane, 9, 0.2, states), "on-cpu");
    await eventually(() => report.colourAt(lane, 9, 0.8, states), "waiting");
    await eventually(() => report.colourAt(report.page.getByLabel("GC pause"), 9, 0.51, ["span"]), "span");
    await report.press("jobs 101");
    await report.frameIs("all 100.0% · 5.00 s · 500 samples");
    await report.view("Hot stacks");
    await report.shows(".hot-stack", /^(Jobs\..*\n?){3}$/);
    await report.press("Clear 1 picked thread");
    await report.press("Show 1 idle stack");
    await report.shows(".hot-stack", /^System\.Threading\.LowLevelLifoSemaphore\.Waitidle/);
    await report.page.locator("summary", { hasText: "Nap" }).click();
    await report.press("Filter to the longest of 1 stay");
    assert.match(report.page.url(), /threads=1&range=5-10/);
    await report.press("CPU");
    await report.shows(".empty", /No cpu samples in the chosen range and threads/);
  },

  async states(report) {
    const lane = report.page.locator(".lane", { hasText: "web" }).locator("canvas");
    const places = { running: 0.1, runnable: 0.35, waiting: 0.8 };
    for (const [state, across] of Object.entries(places))
      await eventually(() => report.colourAt(lane, 9, across, Object.keys(places)), state);
    await report.view("Threads");
    await report.shows("thead", /Running.*Runnable.*Waiting/s);
    await report.shows("tbody", /2\.00 s3\.00 s5\.00 s/);
    await report.view("Endpoints");
    await report.shows("tbody", /GET \/search10\.0 s 100\.0%5\.00 s 100\.0%3\.00 s/);
    await report.view("Hot stacks");
    await report.shows(".hot-stack", /40\.0%running60\.0%runnable/);
  },

  async url(report) {
    const { page } = report;
    await report.press("Wall");
    await report.press("web 100");
    await typeRange(report, "2", "8");
    await report.press("Invert");
    await report.clickFlame(1, 0.9);
    await page.getByLabel("Search").fill("a&b #ü");
    await report.press("Light or dark");
    const expected = "Shop.Pay 33.3% · 2.00 s · 20 samples";
    await report.frameIs(expected);
    await page.reload();
    await report.frameIs(expected);
    assert.equal(await page.getByLabel("Search").inputValue(), "a&b #ü");
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
    await page.goto(
      `${page.url().split("#")[0]}#view=x&event=x&zoom=x.y&threads=99.x&range=x&window=3-1&sort=%`,
    );
    await report.frameIs(ALL);
    await page.emulateMedia({ colorScheme: "dark" });
    await eventually(() => page.locator("html").getAttribute("data-theme"), "dark");
    await report.flameColourIs(3, 0.1, "application");
  },

  async keyboard(report) {
    await report.frameIs(ALL);
    await report.keys("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    await report.frameIs("Shop.Pay 26.7% · 4.00 s · 400 samples");
    await report.keys("ArrowLeft", "Enter");
    await report.frameIs(SEARCH);
    await report.flameColourIs(4, 0.9, "native");
    await report.keys("Backspace");
    await report.flameColourIs(4, 0.9, "");
    await report.keys("/", "p", "a", "y");
    await report.shows("output", /^26\.7%/);
    await report.keys("Escape", "Escape", "e", "2", "ArrowDown", "ArrowDown", "Enter");
    await report.shows("aside h2", /^Shop\.Search$/);
    await report.keys("i", "c", "n", "f", "?");
    assert.match(report.page.url(), /event=wall.*invert=1&collapse=1&hideNative=1&hideFramework=1/);
    await report.shows("dialog[open]", /Zoom out/);
  },

  async details(report) {
    await report.shows("header.top", /dotnet Shop\.dll.*pid 7.*container 0123456789ab/);
    await report.shows("footer", /1,800 samples.*7 lost/);
    await report.press("1 note");
    await report.shows(
      ".details",
      /rate was lowered.*7 samplesthe ring was full \(from 1\.00 s to 2\.00 s\)/,
    );
    assert.equal(await report.page.locator(".finding").count(), 0);
  },

  async findings(report, title) {
    await eventually(() => report.page.locator(".finding summary").textContent(), title);
    await report.shows(".findings", /Shop\.Checkout/);
    await report.page.locator(".lanes").evaluate((lanes) => lanes.scrollTo(0, lanes.scrollHeight));
    await report.press(".NET TP Worker 299");
    await report.frameIs("all 100.0% · 5.00 s · 50 samples");
  },

  async diff(report) {
    await report.shows("footer", /Compared by duration.*can show a change of \d+% in a method with 10%/);
    const places = { noise: 0.1, more: 0.5, less: 0.72, vanished: 0.88, new: 0.98 };
    for (const [colour, across] of Object.entries(places)) await report.flameColourIs(2, across, colour);
    await report.clickFlame(2, places.vanished);
    await report.shows("[role=status]", /^Shop\.Removed .*vanished$/);
    await report.panelLists("Callers", "Shop.Main | 100.0%");
    await report.view("Methods");
    await report.shows(
      "tbody tr",
      /^Shop\.Grows.*\+300\.0%\nShop\.Shrinks.*−85\.0%\nShop\.Removed.*vanished\nShop\.Added.*new\nShop\.Steady.*~ .*\+1\.3%\n/,
    );
  },

  async hostile(report) {
    const markup = /<\/script><img src=x onerror=alert\(1\)>/;
    await report.clickFlame(1, 0.5);
    await report.hoverFlame(1, 0.4);
    for (const place of ["h1", ".finding", ".lane-label", "[role=tooltip]", "aside h2"])
      await report.shows(place, markup);
    for (const view of ["Flame graph", "Methods", "Hot stacks", "Threads", "Details"]) {
      await report.view(view);
      await report.shows(".view > :first-child", markup);
      assert.equal(await report.page.locator("img:not(.brand img)").count(), 0);
    }
  },

  async imported(report) {
    await report.frameIs("all 100.0% · 40 · 40 samples");
    assert.deepEqual(await report.page.getByRole("tab").allTextContents(), [
      "Flame graph",
      "Methods",
      "Details",
    ]);
    assert.equal(await report.page.getByLabel("Timeline").count(), 0);
    await report.view("Methods");
    await report.rowsAre("parse line | 30 75.0% | 30 75.0% | ");
  },

  async empty(report) {
    await report.shows(".empty", /^No samples: ./);
    await report.view("Details");
    await report.shows(".details", /dotnet Shop\.dll/);
  },

  /** A trace in which that call, at that depth, lasts through the middle. */
  async calls(report, depth, tooltip) {
    const chart = report.page.getByLabel("Calls", { exact: true });
    const width = (await chart.boundingBox())?.width ?? 0;
    await chart.hover({ position: { x: width / 2, y: Number(depth) * 18 + 9 } });
    await report.shows("[role=tooltip]", new RegExp(tooltip));
  },

  // Of the workload's command `happen`.
  async happenings(report) {
    await report.view("Methods");
    await report.press("Allocations");
    await report.shows("tbody tr:first-child", /(?=.*Parcel).*MiB/);
    await report.press("Exceptions");
    await report.shows("tbody", /RefusedException/);
    await report.press("Locks");
    await report.shows("tbody", /WaitAtGate/);
    await report.view("GC");
    await report.shows("tbody", /inducedblocking2/);
    await report.page.locator("tbody tr").first().click();
    await report.press("Whole recording");
    await report.view("JIT and loads");
    await report.press("Code");
    await report.shows("tbody", /Workloads\.Happenings\.RunJIT/);
  },

  async damaged(report) {
    await report.shows("[role=alert]", /cannot be shown: the file is cut short or damaged/);
  },

  async served(report) {
    await report.clickFlame(2, 0.1);
    await report.frameIs(SEARCH);
  },

  /** The first row of the table, as `hotprobe report` has it. */
  async recorded(report, hottest, share, line) {
    await report.view("Methods");
    await eventually(() => report.page.locator("tbody .method").first().textContent(), hottest);
    await eventually(
      () => report.page.locator("tbody .share").first().textContent(),
      `${(Number(share) * 100).toFixed(1)}%`,
    );
    await report.page.locator("tbody tr").first().click();
    await report.shows("aside code", new RegExp(line));
    await report.dragRange(0.2, 0.8);
    await report.view("Hot stacks");
    await report.shows(".hot-stack", /longest/);
  },
};
