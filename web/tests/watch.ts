// Collects what no scenario may cause: errors, dialogs, and requests to other addresses.
import type { Page } from "playwright-core";

export function watch(page: Page, isAllowed: (url: string) => boolean): string[] {
  const faults: string[] = [];
  page.on(
    "request",
    (request) => isAllowed(request.url().replace(/^blob:/, "")) || faults.push(`request: ${request.url()}`),
  );
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  page.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  return faults;
}
