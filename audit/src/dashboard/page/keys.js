// The keyboard. Each shortcut does what Tab and Enter can do too.

import { part } from "./dom.js";
import { wantsShortcuts } from "./settings.js";

/** @param {string} selector */
const all = (selector) => [...document.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);

/** @param {number} step */
function moveBy(step) {
  const rows = all("#view [data-row]");
  const at = rows.findIndex((row) => row.closest("tr, article")?.contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.focus();
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  "/": () => part("search").focus(),
  j: () => moveBy(1),
  k: () => moveBy(-1),
  "[": () => all("#view [rel=prev]")[0]?.click(),
  "]": () => all("#view [rel=next]")[0]?.click(),
  p: () => part("pause").click(),
  t: () => part("theme").click(),
  "?": () => part("help-open").click(),
};

/** @param {KeyboardEvent} event */
function actionOf({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || part("app").hidden || document.querySelector("dialog[open]")) return undefined;
  if (target === part("search")) {
    if (key === "Escape") return () => part("title").focus();
    return key === "Enter" || key === "ArrowDown" ? () => moveBy(1) : undefined;
  }
  if (target instanceof Element && target.matches("[data-row]") && (key === "ArrowDown" || key === "ArrowUp")) {
    return () => moveBy(key === "ArrowDown" ? 1 : -1);
  }
  if (!wantsShortcuts()) return undefined;
  const tab = all("#nav a")[Number(key) - 1];
  return tab ? () => tab.click() : SHORTCUTS[key];
}

export function listenToKeys() {
  document.addEventListener("keydown", (event) => {
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
