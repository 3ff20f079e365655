// The views of findings, requests and heaps, and the report on small screens and by keyboard.
import assert from "node:assert/strict";
import { eventually, type ReportPage } from "./report-page";

const focusIs = ({ page }: ReportPage, expected: RegExp) =>
  eventually(
    () => page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent),
    expected,
  );

async function isOnScreen({ page }: ReportPage, selector: string): Promise<boolean> {
  const [box, screen] = [await page.locator(selector).first().boundingBox(), page.viewportSize()];
  return (
    box !== null && screen !== null && box.width > 40 && box.y >= 0 && box.y + box.height <= screen.height
  );
}

export const answerScenarios: Record<string, (report: ReportPage, ...given: string[]) => Promise<void>> = {
  // Of the recording "served".
  async answers(report) {
    const { page } = report;
    await report.shows(".finding summary", /^Slow query: GET \/orders waits 400 ms/);
    await page.getByRole("button", { name: "Show evidence" }).first().click();
    await report.rowsAre("select * from orders where id = ? | 2.00 s | 5 | 400 ms | GET /orders | ");
    await report.press(/^Only/);
    await report.view("Endpoints");
    await report.rowsAre("GET /orders | 5 | 600 ms | 1.00 s | 1.00 s | – | – | 100 ms 25.0%");
    await report.view("Awaits");
    await report.rowsAre("Shop.Reserve (Shop.cs:7) | 12 | 12 | WaitAsync | GET /cart");
    await report.view("Lock holders");
    await report.rowsAre("Shop.Count | 10.0 s | Shop.Refresh (Shop.cs:8)");
    await page.locator("tbody tr").click();
    await report.shows("aside h2", /^Shop\.Count$/);

    await report.view("Requests");
    await report.rowsAre("GET /orders | 1.00 s | 100 ms | 2 | 600 ms | 0.00 s | 200");
    await page.locator("tbody tr").first().click();
    await report.shows(".step", /^Shop\.Orders100 ms\nselect .*400 ms\nHTTP carrier\/quote200 ms$/);
    assert.equal(await page.locator(".track .step-http").getAttribute("style"), "left: 70%; width: 20%;");
    await report.press("Its stacks");
    await report.press("CPU");
    await report.frameIs("all 100.0% · 100 ms · 10 samples");
    await report.shows(".lane.chart", /0\.01 cores/);
    await report.press(/^Only one request/);
    await report.shows(".lane.chart", /0\.04 cores/);

    await report.press("Allocations");
    await report.panelLists("Hot lines", "Shop.cs:9 | 100.0%");
    await report.panelLists("Allocated types", "System.String | 100.0%");
  },

  // This and the next two are of the recording "shop".
  async neighbours(report) {
    await report.page.locator("aside .row", { hasText: "Shop.Score" }).first().click();
    await report.press("Graph of its callers");
    await report.frameIs("with its callers 33.3% · 5.00 s · 500 samples");
    await report.clickFlame(2, 0.9);
    await report.frameIs("Shop.Pay 6.7% · 1.00 s · 100 samples");
    await report.press("Graph of its callees");
    await report.clickFlame(2, 0.1);
    await report.frameIs("Shop.Score 6.7% · 1.00 s · 100 samples");
    await report.press("Whole graph");
    await report.frameIs("all 100.0% · 15.0 s · 1,500 samples");
    await report.page.getByRole("button", { name: /^jobs/ }).click();
    await report.shows("aside h3", /^Your code/);
  },

  async typing(report) {
    const { page } = report;
    const type = async (from: string, to: string) => {
      await page.getByLabel("From second").fill(from);
      await report.keys("Tab");
      await page.keyboard.type(to);
      await report.keys("Enter");
    };
    await type("2", "4");
    await report.shows(".lane.chart", /2\.00 cores/);
    await type("5", "7");
    await eventually(() => Promise.resolve(page.url()), /range=5-7/);
    await report.shows(".lane.chart", /1\.00 cores/);
    await focusIs(report, /^To second$/);
    await type("100", "500");
    assert.equal(await page.getByLabel("To second").getAttribute("aria-invalid"), "true");
    assert.match(page.url(), /range=5-7/);
    await report.press("Clear range");

    await page.getByLabel("Search").pressSequentially("/shop.p.y/i");
    await report.shows("output", /^26\.7% matched$/);
    await page.goBack();
    await eventually(() => page.getByLabel("Search").inputValue(), "");

    await page.locator("h1").click();
    await report.keys("3", "ArrowDown");
    await focusIs(report, /^Shop\.Search/);
    await report.keys("ArrowDown");
    await focusIs(report, /^Jobs\./);
    await report.keys("Enter");
    await report.shows(".frames", /It was on jobs 101, from [05]\.00 s/);
    await report.press(/^Filter to the longest/);
    await report.view("Flame graph");
    await report.frameIs("all 100.0% · 5.00 s · 50 samples");
    await report.keys("p");
    await focusIs(report, /^Jobs\./);
  },

  async screens(report) {
    const { page } = report;
    await page.setViewportSize({ width: 1366, height: 650 });
    await eventually(
      async () => ((await page.locator(".flame canvas").boundingBox())?.height ?? 0) > 15 * 19,
      true,
    );
    await page.setViewportSize({ width: 420, height: 800 });
    await report.view("Methods");
    await page.locator("tbody tr").first().click();
    await eventually(() => isOnScreen(report, "aside h2"), true);
    await report.press("Close");
    await report.view("Hot stacks");
    await page.locator(".hot-stack").first().scrollIntoViewIfNeeded();
    await eventually(() => isOnScreen(report, ".hot-stack .function"), true);
  },

  async growth(report) {
    await report.shows(".growth button", /^Shop\.Grows/);
  },

  async heap(report, type, root) {
    await report.shows("tbody tr:first-child", /\+/);
    await report.page.getByLabel("Search").fill(type);
    await report.page.getByRole("cell", { name: type, exact: true }).click();
    await eventually(async () => (await report.page.locator("aside").textContent())?.includes(root), true);
  },
};
