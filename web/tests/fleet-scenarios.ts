// From the first screen to one request, and the page beside a server that changes or fails. tests/e2e/
// test_server_page.py says what each server holds.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { eventually } from "./report-page";
import type { ServerPage } from "./server-page";

async function send({ page }: ServerPage, file: string, query: string): Promise<void> {
  const answer = await fetch(new URL(`api/v1/recordings?${query}`, page.url()), {
    method: "POST",
    body: readFileSync(file),
  });
  assert(answer.ok);
}

export const fleetScenarios: Record<string, (server: ServerPage, ...given: string[]) => Promise<void>> = {
  async agentCommand({ page }) {
    console.log(await page.locator(".welcome code", { hasText: "hotprobe agent" }).textContent());
  },

  async fleet(server, folder) {
    const { page } = server;
    await server.rowsAre("shop | 0.6 | +100.0% | 1.9 → 1.10", "orders | 0.04 | – | ");
    await page.getByRole("cell", { name: "shop" }).click();
    await page.getByRole("note", { name: "Version 1.10 began" }).waitFor();
    await server.download("Report", folder);
    await page.getByRole("button", { name: /^shop-b pid 8/ }).click();
    await server.press("Compare versions");
    await server.shows(".growth button", /^Shop\.Rank/);

    await page.getByRole("button", { name: /^orders/ }).click();
    await page.getByRole("note", { name: "request>900ms: GET /orders took 1.00 s" }).waitFor();
    await page.getByLabel("Split by").selectOption("endpoint");
    await server.shows(".chosen .legend", /^GET \/ordersothers$/);

    await page.goto(
      new URL("?trace_id=00-0000000000000000000000000000ABC0-00f067aa0ba902b7-01", page.url()).href,
    );
    await server.frameIs("all 100.0% · 100 ms · 10 samples");
    await server.view("Requests");
    await server.shows(".step", /HTTP carrier\/quote/);
    await server.press(/^trace = /);

    await server.press("Delete");
    await server.press(/ on show$/);
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: /pid \d/ }).click();
    await server.press("Delete");
    assert.equal(await page.getByRole("button", { name: "Delete for good" }).count(), 0);
    await server.press("The whole service");
    await server.press("Delete for good");
    await eventually(() => page.locator(".service bdi").allTextContents(), ["shop"]);
  },

  async replicas(server, bad) {
    const { page } = server;
    await server.settles();
    await page.getByRole("tab", { name: "Threads" }).waitFor();
    assert.equal(await page.locator(".finding").count(), 0);
    await send(server, bad, "service=shop&pod=bad");
    await server.press("Refresh");
    await server.shows(".finding", /paused 20% of the time.*seen in bad/s);
    assert.equal(await page.locator(".finding").count(), 1);
  },

  async live(server, later, counts) {
    const { page } = server;
    await server.frameIs("all 100.0% · 2m 00s · 12,000 samples");
    await server.press("Share");
    const link = await page.getByLabel("Link").inputValue();
    await server.keys("Escape");
    await eventually(() => page.evaluate(() => document.activeElement?.ariaLabel), "Share");
    await send(server, later, "service=shop&pod=a");
    await server.frameIs("all 100.0% · 6m 00s · 36,000 samples");
    await page.goto(link);
    await server.frameIs("all 100.0% · 2m 00s · 12,000 samples");

    // The same process, under one label more.
    await send(server, later, "service=shop&pod=a&label=team=pay");
    await page.goto(new URL("?service=shop", link).href);
    await page.locator('.processes button[title*="pid = 9"]:not([title*="team"])').click();
    await server.frameIs("all 100.0% · 4m 00s · 24,000 samples");

    for (const notice of [/^Uploaded/, /here already/]) {
      await server.upload(counts, "shop");
      await server.shows(".notice", notice);
      await server.frameIs("all 100.0% · 12 · 12 samples");
      await page.waitForTimeout(1100);
    }
    await page.goto(new URL("?service=shop&span=1000-2000", link).href);
    await server.press("Download");
    await page.getByRole("link", { name: "pprof" }).click();
    await server.shows(".menu-body [role=alert]", /^No profile starts in this range/);
  },

  async outage(server, token, pid, recording) {
    const { page } = server;
    await server.signIn(token);
    await server.settles();
    const cookies = await page.context().cookies();

    await page.route("**/recordings?*", () => undefined);
    await server.upload(recording, "cancelled");
    const cancelled = page.waitForEvent("requestfailed");
    await server.press("Cancel");
    await cancelled;

    process.kill(Number(pid), "SIGSTOP");
    try {
      await server.shows(".outage", /^The server does not answer/);
    } finally {
      process.kill(Number(pid), "SIGCONT");
    }
    await eventually(() => page.locator(".outage").count(), 0);

    await page.context().setOffline(true);
    await server.press("Compare ranges");
    await server.shows(".blank", /cannot be reached/);
    await server.shows(".outage", /cannot be reached/);
    await server.complains(/ERR_INTERNET_DISCONNECTED/);
    await page.context().setOffline(false);
    await server.shows(".growth", /No method grew/);

    await page.context().setOffline(true);
    await server.press("Sign out");
    await page.getByLabel("Token").waitFor();
    await page.context().setOffline(false);
    await eventually(async () => (await page.context().cookies()).length, 0);
    await page.context().addCookies(cookies);
    await page.reload();
    await page.getByLabel("Token").waitFor();
  },
};
