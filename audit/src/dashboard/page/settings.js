// What a person has chosen. Only this browser knows it.

import { announce, find, h, part, patch } from "./dom.js";
import { icon } from "./icons.js";

const THEMES = ["system", "light", "dark"];

const theme = () => THEMES.find((name) => name === localStorage.getItem("theme")) ?? "system";

function showTheme() {
  document.documentElement.dataset.theme = theme();
  patch(part("theme"), [icon("theme"), h("span", {}, `Theme: ${theme()}`)]);
}

export const wantsShortcuts = () => localStorage.getItem("shortcuts") !== "off";

export function offerSettings() {
  showTheme();
  part("theme").addEventListener("click", () => {
    localStorage.setItem("theme", THEMES[THEMES.indexOf(theme()) + 1] ?? "system");
    showTheme();
    announce(`Theme: ${theme()}`);
  });

  const shortcuts = find("shortcuts", HTMLInputElement);
  shortcuts.checked = wantsShortcuts();
  shortcuts.addEventListener("change", () => localStorage.setItem("shortcuts", shortcuts.checked ? "on" : "off"));
  patch(part("help-open"), [icon("keys"), h("span", {}, "Shortcuts")]);
  part("help-open").addEventListener("click", () => find("help", HTMLDialogElement).showModal());
}
