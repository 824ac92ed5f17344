// The page in Chromium, beside a real pipeline. The tests run in order, and each goes on from the one before.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import axe from "axe-core";
import { DESKTOP, launch, PHONE } from "./browser.mjs";
import { act, HOME, pawl, read, seal, spend, start, startDashboard, startPipeline, work, write } from "./office.mjs";

const VIEWS = ["Budgets", "Frames", "Refusals", "Closings", "Approvals", "Log"];
const TOKEN_FILE = `${HOME}/../dashboard.key`;
const MARKUP = "<img src=x onerror=alert(1)>";

seal();
let dashboard = await startDashboard("--listen", "127.0.0.1:0");
/** @type {Awaited<ReturnType<typeof startPipeline>> | undefined} */
let pipeline;
const browser = await launch();
const context = await browser.newContext({ viewport: DESKTOP, permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
page.setDefaultTimeout(60_000);
after(() => Promise.all([browser.close(), dashboard.stop(), pipeline?.stop()]));

/** @type {string[]} */
const complaints = [];
/** @type {string[]} */
const requested = [];
page.on(
  "console",
  (message) => /Failed to (load resource|fetch)/.test(message.text()) || complaints.push(message.text()),
);
page.on("pageerror", (error) => complaints.push(String(error)));
page.on("dialog", (dialog) => complaints.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => requested.push(request.url()));
afterEach(() => assert.deepEqual(complaints.splice(0), []));

const [rows, drawer] = [page.locator("#view tbody tr"), page.locator("#drawer")];
/** @typedef {import("playwright-core").Locator} Locator */
/** @type {(within: Locator, ...texts: (string | RegExp)[]) => Promise<void>} */
const shows = (within, ...texts) =>
  texts
    .reduce((found, hasText) => found.filter({ hasText }), within)
    .first()
    .waitFor();
/** @param {string | RegExp} text */
const says = (text) => shows(page.locator("#app"), text);
/** @param {Locator} found */
const hasFocus = (found) => found.and(page.locator(":focus")).waitFor();
/** @param {number} count */
const hasRows = (count) => page.locator(`#view tbody tr:nth-child(${count}):last-child`).waitFor();

/** Waits until the view has been drawn, which moves the focus. @param {string} view */
async function go(view) {
  if ((await page.locator("#title").textContent()) === view) return;
  await page.locator("#nav").getByRole("link", { name: view }).click();
  await hasFocus(page.locator("#title"));
}

/** The page fits the window, and breaks none of axe's rules, which include contrast. @param {string} what */
async function isSound(what) {
  await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations, passes } = await page.evaluate("axe.run()");
  const broken = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(broken, [], what);
  assert.ok(
    passes.some(({ id }) => id === "color-contrast"),
    what,
  );
  const isWide = (/** @type {Element[]} */ all) => all.some((element) => element.scrollWidth > element.clientWidth);
  assert.equal(await page.locator("html, dialog[open]").evaluateAll(isWide), false, `${what} is too wide`);
}

test("without the token there is only a lock, and the link's token leaves the address", async () => {
  await page.goto(`http://${dashboard.address}/`);
  await hasFocus(page.locator("#token"));
  await page.keyboard.type("wrong\n");
  await shows(page.getByRole("alert"), "does not open");
  await isSound("the lock");

  await page.goto(dashboard.url);
  await hasRows(6);
  await page.reload();
  await hasRows(6);
  assert.ok(
    dashboard.token && ![page.url(), ...requested.map((url) => url.split("#")[0])].join().includes(dashboard.token),
  );
  assert.deepEqual(await context.storageState(), { cookies: [], origins: [] });
});

test("a deployment that has never run has an empty state in each view", async () => {
  await says("Pipeline stopped");
  const words = [
    "No frames to draw",
    "No frames yet",
    "No refusals",
    "Nothing is closed",
    "Nothing waits",
    "The log verifies",
  ];
  for (const [at, view] of VIEWS.entries()) {
    await go(view);
    await says(words[at] ?? "");
  }
  await go("Frames");
  await isSound("an empty view");
});

test("budgets follow the pipeline with no reload", async () => {
  await go("Budgets");
  pipeline = await startPipeline();
  await says("Pipeline running");
  await work(0);
  await shows(rows.first(), "research", "Paused", "685 of 1,000 left");
  await shows(rows, "coder", "Low", "200 of 2,000 left");
  await shows(rows.last(), "nightly", "Spent");
  await page.getByRole("img", { name: /^From 2,000 units .* to 200 at/ }).waitFor();

  await page.getByRole("link", { name: "Sort by Name" }).click();
  await shows(rows.first(), "billing");
  await page.getByRole("searchbox").fill("RES");
  await hasRows(1);
  await rows.getByRole("link").click();
  await shows(drawer, "pawl resume research", "Burn-down");
  await drawer.getByRole("link", { name: "Its frames" }).click();
  await shows(rows.first(), "research", "write notes/46.md");
  await page.getByRole("link", { name: "Remove the filter agent" }).click();
  await shows(rows.first(), "billing");
});

test("frames arrive live, keep the focus where it is, and can be frozen", async () => {
  const opener = rows.nth(2).getByRole("link").first();
  const href = await opener.getAttribute("href");
  await opener.focus();
  await act("triage", write("first.txt"));
  await shows(rows.first(), "first.txt", "Done");
  assert.equal(await page.locator(":focus").getAttribute("href"), href);

  await page.keyboard.press("p");
  await says("View frozen");
  await act("triage", write("second.txt"));
  await act("triage", spend("mail", 1));
  await shows(page.locator("#nav"), "Refusals 24");
  await says("Log verified");
  await rows.first().getByRole("link").first().click();
  await drawer.getByRole("button", { name: "Close" }).click();
  assert.equal(await rows.filter({ hasText: "second.txt" }).count(), 0);
  await page.keyboard.press("p");
  await shows(rows.first(), "second.txt");
});

test("a search finds text, an effect id and an agent, and the list has pages", async () => {
  const { effect_id = "" } = await act("triage", read("absent.txt"));
  const search = page.getByRole("searchbox");
  for (const [words, count] of Object.entries({ [effect_id]: 1, "agent:triage": 3, "lexer agent:coder READ": 12 })) {
    await search.fill(words);
    await hasRows(count);
  }
  await search.fill("nothing like this");
  await says("Nothing matches");
  await search.fill("agent:research");
  await hasRows(50);
  await page.getByRole("link", { name: "Older" }).click();
  await hasRows(13);
  await page.goBack();
  await hasRows(50);
});

test("refusals are counted by reason and cite the law, and closings lead to their frames", async () => {
  await go("Refusals");
  await page.getByRole("searchbox").fill("agent:support reason:closed");
  await hasRows(7);
  await page.getByRole("searchbox").fill("");
  await page.waitForURL(/refusals$/);
  await page.getByRole("link", { name: "Closed 7" }).click();
  await hasRows(7);
  await shows(rows.first(), "support", "the agent used customers", 'closes = ["mail"]');
  await rows.first().getByRole("link", { name: "support-turn-27" }).click();
  await shows(drawer, "Authorized", "read accounts.csv", "Refused: closed");
  await drawer.getByRole("button", { name: "Close" }).click();

  await go("Closings");
  await hasRows(2);
  await shows(rows.first(), "billing", "mail is closed", "It used customers");
  await rows.first().getByRole("link", { name: "Its frames" }).click();
  await shows(rows.first(), "billing", "read accounts.csv");
  await hasRows(1);
});

test("a waiting request shows the command that answers it, and its frame then tells the story", async () => {
  await go("Approvals");
  const reply = act("billing", spend("payments", 900), "refund-7");
  await shows(page.locator("article"), "billing asks to use payments", "900 units");
  await shows(page.locator("#nav"), "Approvals 1");
  assert.equal(await page.title(), "(1) Approvals · Pawl");
  await page.getByRole("button", { name: "Copy pawl approve" }).click();
  await shows(page.locator("#spoken"), "Copied");
  const [, ...words] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
  pawl(...words, "--yes");
  const { effect_id = "" } = await reply;
  await says("Nothing waits");

  await go("Frames");
  await shows(rows.first(), "900", "Approved by operator");
  await rows.first().getByRole("link").first().click();
  await shows(drawer, effect_id, "Signed in the log", /Held for approval.*Approved by operator.*Authorized/);
  await page.keyboard.press("Escape");
});

test("an agent's text stays text in every view", async () => {
  const sly = `${MARKUP}\u202e\u001b[2J\u3164`;
  const { effect_id } = await act("triage", write(sly), MARKUP);
  await act("triage", read(`../${sly}${"W".repeat(300)}`), MARKUP);
  act("billing", spend("payments", 500), MARKUP).catch(() => "a stop ends it in silence");
  const ids = { ledger_id: sly, turn_id: MARKUP, capability_id: sly, authorization_decision_id: "d", surface: sly };
  const input = JSON.stringify({ ...ids, action_id: effect_id, summary: `${sly}\n` });
  execFileSync("pawl", ["index", "ingest"], { input, stdio: "pipe" });

  /** @param {Locator} within */
  const isText = async (within) => {
    await shows(within, MARKUP);
    assert.equal(await within.locator("img").count(), 0);
    assert.doesNotMatch((await within.textContent()) ?? "", /[\p{Cc}\u202e\u3164]/u);
  };
  for (const view of ["Approvals", "Refusals", "Frames"]) {
    await go(view);
    await isText(page.locator("#view"));
  }
  await rows.first().getByRole("link").first().click();
  await shows(drawer, "Told by another tool", "Unverified");
  await isText(page.locator("#drawer-body"));
  const escapes = new Set(await drawer.locator(".escape").allTextContents());
  assert.deepEqual(escapes, new Set(["\\u{202e}", "\\u{1b}", "\\u{3164}", "\\n"]));

  await page.goto(`http://${dashboard.address}/#/frames?agent=${encodeURIComponent(sly)}`);
  await isText(page.locator("#filters"));
  const inject = () => Object.assign(document.createElement("p"), { innerHTML: "<b>" });
  await assert.rejects(page.evaluate(inject), /TrustedHTML/);
  assert.ok(requested.every((url) => url.startsWith(`http://${dashboard.address}/`)));
  await go("Log");
  assert.match(complaints.splice(0).join(), /TrustedHTML/);
});

test("the keyboard reaches everything, and shows where it is", async () => {
  await page.goto(`http://${dashboard.address}/`);
  await hasRows(6);
  const stops = [
    "Skip",
    ...VIEWS,
    "Freeze",
    "Theme",
    "Shortcuts",
    "erified",
    "Actions",
    "Refusals",
    "Awaiting",
    "Search",
  ];
  for (const stop of stops) {
    await page.keyboard.press("Tab");
    const seen = (/** @type {Element} */ at) =>
      [at.ariaLabel ?? at.textContent, getComputedStyle(at).outline].join(" ");
    assert.match(await page.locator(":focus").evaluate(seen), new RegExp(`${stop}.* solid 2px$`));
  }
  await page.keyboard.type("coder");
  await hasRows(1);
  await page.keyboard.press("Escape");
  for (const [at, view] of [...VIEWS.entries()].toReversed().slice(0, -1)) {
    await page.keyboard.press(String(at + 1));
    await shows(page.locator("h1:focus"), view);
  }
  await shows(rows.first(), "triage", "Done");
  await page.keyboard.press("/");
  await page.keyboard.type("agent:research");
  await shows(rows.first(), "research");
  for (const key of ["Enter", "j", "j", "ArrowDown", "k"]) await page.keyboard.press(key);
  await hasFocus(rows.nth(2).locator("[data-row]"));
  await page.keyboard.press("Enter");
  await hasFocus(drawer.getByRole("button", { name: "Close" }));
  await page.keyboard.press("Escape");
  await hasFocus(rows.nth(2).locator("[data-row]"));
  await page.keyboard.press("]");
  await hasRows(13);
  await page.keyboard.press("[");
  await hasRows(50);

  const toggleShortcuts = async () => {
    for (const key of ["Tab", "Space", "Escape"]) await page.keyboard.press(key);
  };
  await page.keyboard.press("?");
  await isSound("the shortcuts");
  await toggleShortcuts();
  await page.keyboard.press("t");
  assert.equal(await page.locator("#theme").textContent(), "Theme: system");
  await page.locator("#help-open").press("Enter");
  await toggleShortcuts();
});

test("the theme follows the system unless one is chosen, and a choice is kept", async () => {
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await page.keyboard.press("t");
  await page.reload();
  await says("Theme: light");
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "light" });
  await page.keyboard.press("t");
  assert.equal(await isDark(), true);
  await page.keyboard.press("t");
  assert.equal(await isDark(), false);
});

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  for (const size of [PHONE, DESKTOP]) {
    test(`every view and drawer is sound in ${colorScheme}, ${size.width} pixels wide`, async () => {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(size)]);
      for (const view of VIEWS) {
        await go(view);
        await isSound(view);
        if (view !== "Budgets" && view !== "Frames") continue;
        await page.locator("a[data-row]").first().click();
        await drawer.waitFor();
        await isSound(`the drawer of ${view}`);
        await page.keyboard.press("Escape");
      }
    });
  }
}

test("a view that does not answer holds up no pill", async () => {
  await go("Frames");
  const stalled = page.waitForRequest(/api\/frames/);
  await page.route(/api\/frames/, () => {});
  await act("triage", read("absent.txt"));
  await stalled;
  await pipeline?.stop();
  await page.locator("#pills", { hasText: "Pipeline stopped" }).waitFor({ timeout: 20_000 });
  await page.unroute(/api\/frames/);
  await go("Log");
  pipeline = await startPipeline();
  await says("Pipeline running");
});

test("a tampered log is shown as failing, in every view, until it is put right", async () => {
  await pipeline?.stop();
  await says("Pipeline stopped");
  await says("The log verifies");
  const segment = `${HOME}/frames/0000000001.log`;
  const whole = readFileSync(segment);
  writeFileSync(segment, Buffer.from(whole).fill("L", whole.indexOf("lexer"), whole.indexOf("lexer") + 1), {
    flag: "r+",
  });
  await shows(page.locator("#view"), "The log does not verify", "0000000001.log");
  await isSound("a failure");
  for (const view of VIEWS.slice(0, -1)) {
    await go(view);
    await shows(page.locator("#app"), "Log fails", "nothing here can be relied on");
  }
  writeFileSync(segment, whole, { flag: "r+" });
  await says("Log verified");
});

test("a page that loses its server claims nothing, and keeps no lasting token", async () => {
  await go("Log");
  await dashboard.stop();
  await says("Not connected");
  assert.doesNotMatch((await page.locator("#app").textContent()) ?? "", /verifie[sd]|Pipeline/);

  // While another process holds the index's lock, the index stays unbuilt.
  const holder = await start(["--no-fork", `${HOME}/index/lock`, "sh", "-c", "echo held; exec cat"], "held", "flock");
  rmSync(`${HOME}/index/index.sqlite`);
  dashboard = await startDashboard("--listen", dashboard.address, "--token-file", TOKEN_FILE);
  const token = readFileSync(TOKEN_FILE, "utf8");
  await hasFocus(page.locator("#token"));
  await page.keyboard.type(token);
  await says("The log verifies");
  assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(token.trim()));

  await go("Frames");
  await shows(page.locator("#app"), "Building the index", "Not indexed yet");
  await isSound("the index being built");
  await holder.stop();
  await hasRows(50);
  await page.getByRole("progressbar").waitFor({ state: "detached" });
});

test("promtool accepts the metrics", async () => {
  const headers = { Authorization: `Bearer ${readFileSync(TOKEN_FILE, "utf8").trim()}` };
  const input = await (await fetch(`http://${dashboard.address}/metrics`, { headers })).text();
  assert.match(input, /^pawl_agent_left_units\{agent="coder"\} 200$/m);
  execFileSync("promtool", ["check", "metrics"], { input });
});
