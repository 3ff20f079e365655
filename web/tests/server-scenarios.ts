// What the server's page must do. In tests/e2e/test_server_page.py, two pods have each sent both releases of
// tests/page/scripted_recordings.cpp: ten minutes at 0.2 cores, and then ten at 0.4.
import assert from "node:assert/strict";
import { eventually } from "./report-page";
import type { ServerPage } from "./server-page";

const ALL = "all 100.0% · 12m 00s · 72,000 samples";
// Ten bars of the second release.
const DRAGGED = "all 100.0% · 1m 20s · 8,000 samples";
const dragInSecondRelease = (server: ServerPage) => server.dragChart(90.5 / 120, 99.5 / 120);
const RANK_IS_NEW = /^Shop\.Rank\+5m 00s new$/;

export const scenarios: Record<string, (server: ServerPage, ...given: string[]) => Promise<void>> = {
  async explore(server, downloads) {
    const { page } = server;
    await server.frameIs(ALL);
    await server.shows(".service", /^shop\.NET · 4 processes/m);
    await server.shows(".totals", /Totals of 240 profiles/);
    await server.shows(".chosen .legend", /^1\.101\.9$/);
    await page.mouse.move(...(await server.chartPoint(0.8)));
    await server.shows("[role=tooltip]", /0\.8 cores1\.10: 0\.8 cores2 profiles/);

    await dragInSecondRelease(server);
    await server.frameIs(DRAGGED);
    await server.shows(".chosen", /Nov 15, 03:58:20 – 04:00:00/);
    await server.download("pprof", downloads);
    await server.download("speedscope", downloads);
    await server.view("Methods");
    await server.rowsAre("Shop.Rank | 50.0 s 62.5% | 50.0 s 62.5% | Shop");
    await server.view("Threads");
    await server.shows("tbody", /web.*40\.0 s.*web.*40\.0 s.*jobs.*1m 40s/);
    await server.view("Hot stacks");
    await server.shows(".hot-stack summary", /Jobs\.Nap/);
    await server.view("Flame graph");

    await server.filter("pod", "shop-a");
    await server.frameIs("all 100.0% · 40.0 s · 4,000 samples");
    await page.goBack();
    await server.frameIs(DRAGGED);
    await server.press("Select all");
    await server.frameIs(ALL);
    await server.press("Load threads");
    await page.getByRole("tab", { name: "Threads" }).waitFor();
    await page.getByRole("button", { name: /^shop-b pid 8/ }).click();
    await server.frameIs("all 100.0% · 2m 00s · 12,000 samples");
    await server.press(/^process = shop-b 8/);
    await server.frameIs(ALL);

    await server.press("Time span");
    await server.press("Last hour");
    await server.shows(".blank", /No profile starts in this range/);
    await server.press("Time span");
    await page.getByLabel("From", { exact: true }).fill("2023-11-15T03:43:20");
    await page.getByLabel("To", { exact: true }).fill("2023-11-15T03:43:40");
    await server.press("Apply");
    await server.frameIs("all 100.0% · 8.00 s · 800 samples");
  },

  async compare(server) {
    const { page } = server;
    await server.press("Compare versions");
    await server.shows(".growth button", RANK_IS_NEW);
    await page.getByLabel("Before", { exact: true }).selectOption("1.10");
    await page.getByLabel("After", { exact: true }).selectOption("1.9");
    await server.shows(".growth button", /^Shop\.Pay\+1m 00s \+100\.0%$/);

    await server.press("Compare ranges");
    await server.shows(".growth button", RANK_IS_NEW);
    await server.dragChart(70.5 / 120, 79.5 / 120);
    await server.shows(".growth", /No method grew/);
    await dragInSecondRelease(server);
    await server.dragChart(0.5 / 120, 19.5 / 120);
    await server.shows(".growth button", /^Shop\.Rank\+50\.0 s new$/);
    await page.locator(".growth button").click();
    await server.shows("aside h2", /^Shop\.Rank$/);

    await server.press("Light or dark");
    await server.press("Share");
    const link = await page.getByLabel("Link").inputValue();
    await page.goto("about:blank");
    await page.goto(link);
    await server.shows(".growth button", /^Shop\.Rank\+50\.0 s new$/);
    await server.shows("aside h2", /^Shop\.Rank$/);
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");

    // A damaged link falls back to the defaults.
    await page.goto(new URL("?service=shop&span=9-x&range=1-1e99&last=-4&label=%3D&compare=z", link).href);
    await server.frameIs(ALL);
  },

  async first(server, token, writeToken, recording, notRecording) {
    const { page } = server;
    await server.signIn("wrong");
    await server.shows("[role=alert]", /token/);
    await server.complains(/status of 401/);
    await server.signIn(writeToken);
    await server.shows("[role=alert]", /not read them/);
    await server.signIn(token);
    await server.shows(
      ".welcome",
      new RegExp(`upload shop.hotprobe --server ${page.url().replace(/\/(#.*)?$/, "")} `),
    );

    await server.upload(notRecording, "by hand");
    await server.shows("dialog [role=alert]", /^Line 1: expected a stack/);
    await server.complains(/status of 400/);
    await server.upload(recording, "by hand", "version = 7\r\n\r\nteam=pay\r\n");
    await server.frameIs("all 100.0% · 15.0 s · 1,500 samples");
    await server.shows(".notice", /^Uploaded/);
    await server.upload(recording, "by hand", "team=pay\nversion=7");
    await server.shows(".notice", /here already/);
    await server.frameIs("all 100.0% · 15.0 s · 1,500 samples");
    await server.press(/^process = /);
    await server.filter("team", "pay");
    await server.frameIs("all 100.0% · 15.0 s · 1,500 samples");
    assert(
      !(await page.evaluate(() => JSON.stringify([document.cookie, localStorage, location]))).includes(token),
    );

    await server.settles();
    const [cookie] = await page.context().cookies();
    assert.equal(Math.round((cookie.expires - Date.now() / 1000) / 3600), 12);
    await page.context().addCookies([{ ...cookie, expires: Date.now() / 1000 - 1 }]);
    await server.press(/^team = pay/);
    await server.signIn(token);
    await server.settles();
    await server.press("Sign out");
    await page.getByLabel("Token").waitFor();
    await page.reload();
    await page.getByLabel("Token").waitFor();
  },

  async hostile(server, markup) {
    const { page } = server;
    await eventually(() => page.locator("h1").textContent(), markup);
    await server.settles();
    await server.filter("version", `${markup}2`);
    await server.view("Methods");
    await server.shows("tbody", /onerror/);
    await server.press(/^version = /);
    await server.press("Compare versions");
    await server.shows(".growth", /No method grew/);
    await server.shows(".chosen .legend", /<\/script><im…/);
    assert.equal(await page.locator("img").count(), 1);
    assert.equal(await page.title(), `${markup} · hotprobe`);

    await page.evaluate(() => {
      document.head.append(Object.assign(document.createElement("script"), { text: "alert(1)" }));
    });
    await server.complains(/inline script.*Content Security Policy/);
  },
};
