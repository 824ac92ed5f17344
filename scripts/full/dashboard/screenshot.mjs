// Writes a picture of the first view, after a day's work, to the file that is named.

import { DESKTOP, launch } from "./browser.mjs";
import { act, seal, spend, startDashboard, startPipeline, work } from "./office.mjs";

seal();
const pipeline = await startPipeline();
await work(200);
act("billing", spend("payments", 1250)).catch(() => "the stop ends it in silence");

const [dashboard, browser] = await Promise.all([startDashboard("--listen", "127.0.0.1:0"), launch()]);
const page = await browser.newPage({ viewport: { ...DESKTOP, height: 660 }, colorScheme: "light" });
await page.goto(dashboard.url);
for (const words of ["Held before any debit", "Log verified"]) await page.getByText(words).waitFor();
await page.locator("svg.curve").first().waitFor();
// It names the throwaway home.
await page.locator("#home").evaluate((home) => home.remove());
await page.screenshot({ path: process.argv[2] ?? "dashboard.png" });
await Promise.all([browser.close(), dashboard.stop(), pipeline.stop()]);
