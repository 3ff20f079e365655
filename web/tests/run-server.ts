// run-server.js SCENARIO ADDRESS [ARGUMENT...]: as run.js, for the page of a server.
import assert from "node:assert/strict";
import { launch } from "./browser";
import { fleetScenarios } from "./fleet-scenarios";
import { ServerPage } from "./server-page";
import { scenarios } from "./server-scenarios";
import { watch } from "./watch";

const [name, address, ...given] = process.argv.slice(2);
const browser = await launch();
try {
  // Half an hour off UTC, so that a time in the wrong zone shows.
  const page = await browser.newPage({
    viewport: { width: 1400, height: 1000 },
    timezoneId: "Asia/Kolkata",
    ignoreHTTPSErrors: true,
  });
  // A notice then stays, however slow the machine is.
  await page.emulateMedia({ reducedMotion: "reduce" });
  const faults = watch(page, (url) => url.startsWith(address) || url.startsWith("data:"));
  await page.goto(address);
  const serverPage = new ServerPage(page, faults);
  await { ...scenarios, ...fleetScenarios }[name](serverPage, ...given);
  assert.deepEqual(serverPage.unexpectedFaults(), []);
} finally {
  await browser.close();
}
