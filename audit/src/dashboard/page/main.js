// Starts the page, and keeps it up to date.

/** @import { Summary } from "./types.js" */
import { get, Locked, takeTokenFromAddress, unlock } from "./api.js";
import { announce, find, part, patch } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { current, filtered, here } from "./route.js";
import { draw, drawAround, isOfSummary } from "./screen.js";
import { offerSettings } from "./settings.js";

/** A busy pipeline redraws the page no more often than this. */
const REST_MS = 400;
const RETRY_MS = 3000;
const TYPING_MS = 150;
const COPIED_MS = 1500;

const link = { isLost: false, isFrozen: false };
let following = new AbortController();
/** @type {Summary | undefined} */
let summary;

/** @param {number} ms */
const rest = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Draws each change. The server holds the request until there is one, and a hidden tab asks for nothing. */
async function follow() {
  following.abort();
  following = new AbortController();
  const { signal } = following;
  const redraw = redrawer(signal);
  let query = {};
  while (!signal.aborted) {
    try {
      take(await get("summary", query, signal));
      query = { after: String(summary?.version) };
      redraw();
      if (document.hidden) return;
      await rest(REST_MS);
    } catch (error) {
      if (signal.aborted) return;
      fail(error);
      query = {};
      await rest(RETRY_MS);
    }
  }
}

/**
 * Draws the view apart from the summary, which a slow view must not hold up. Calls during one drawing make one more.
 * @param {AbortSignal} signal
 */
function redrawer(signal) {
  let [drawn, isDue] = [Promise.resolve(), false];
  const drawLatest = async () => {
    isDue = false;
    try {
      if (!signal.aborted && summary && (!link.isFrozen || isOfSummary())) await draw(summary, false);
    } catch (error) {
      if (signal.aborted) return;
      fail(error);
      await rest(RETRY_MS);
      if (!signal.aborted) void follow();
    }
  };
  return () => {
    if (!isDue) [drawn, isDue] = [drawn.then(drawLatest), true];
  };
}

/** @param {Summary} latest */
function take(latest) {
  if (summary && latest.waiting > summary.waiting) announce(`Waiting for approval: ${latest.waiting}`);
  if (latest.verification.state === "failed" && summary?.verification.state !== "failed") {
    announce("The log does not verify");
  }
  [summary, link.isLost, part("lock").hidden, part("app").hidden] = [latest, false, true, false];
  drawAround(latest, link);
}

/** @param {unknown} error */
function fail(error) {
  if (error instanceof Locked) return lock("");
  console.error(error);
  if (!link.isLost) announce("The dashboard does not answer");
  link.isLost = true;
  if (summary) drawAround(summary, link);
  if (isOfSummary()) patch(part("view"), []);
}

/** @param {string} why */
function lock(why) {
  following.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  [summary, document.title, part("lock").hidden, part("app").hidden] = [undefined, "Pawl", false, true];
  patch(part("unlock-error"), [why]);
  part("token").focus();
}

/** @param {string} token */
async function open(token) {
  try {
    await unlock(token);
    void follow();
  } catch (error) {
    lock(error instanceof Locked ? "That token does not open this dashboard." : "The dashboard does not answer.");
  }
}

function navigate() {
  const token = takeTokenFromAddress();
  if (token !== undefined) return open(token);
  if (!summary) return follow();
  drawAround(summary, link);
  return link.isLost ? follow() : draw(summary, true).catch(fail);
}

/** @param {HTMLElement} button */
async function copy(button) {
  await navigator.clipboard.writeText(button.dataset.copy ?? "");
  announce("Copied");
  patch(button, ["Copied"]);
  await rest(COPIED_MS);
  patch(button, ["Copy"]);
}

/** @param {HTMLDialogElement | null} dialog */
function dismiss(dialog) {
  dialog?.dispatchEvent(new Event("cancel"));
  dialog?.close();
}

function listen() {
  const [search, token] = [find("search", HTMLInputElement), find("token", HTMLInputElement)];
  let typing = 0;
  const seek = () => {
    clearTimeout(typing);
    if (search.value.trim() !== (current().params.get("q") ?? ""))
      location.replace(filtered({ q: search.value.trim() }));
  };
  search.addEventListener("change", seek);
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(seek, TYPING_MS);
  });
  part("unlock").addEventListener("submit", (event) => {
    event.preventDefault();
    void open(token.value.trim());
    token.value = "";
  });
  part("pause").addEventListener("click", () => {
    link.isFrozen = !link.isFrozen;
    announce(link.isFrozen ? "View frozen" : "Following again");
    void follow();
  });
  part("skip").addEventListener("click", () => part("title").focus());
  // Not on `close`, which comes late enough for a live update to open the drawer again.
  part("drawer").addEventListener("cancel", () => location.replace(here({})));
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLElement)) return;
    if (target.matches("[data-close]")) dismiss(target.closest("dialog"));
    if (target.matches("[data-copy]")) void copy(target);
  });
  // A hidden tab forgets the pass that it knew, since nothing keeps that current.
  document.addEventListener("visibilitychange", () => {
    if (!summary) return;
    if (!document.hidden) return void follow();
    following.abort();
    take({ ...summary, verification: { ...summary.verification, current: false } });
    if (isOfSummary()) void draw(summary, false);
  });
  addEventListener("hashchange", navigate);
}

offerSettings();
listenToKeys();
listen();
void navigate();
