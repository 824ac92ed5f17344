// What stands around every view: the tabs, the state of the pipeline and of the log, and warnings.

/** @import { Icon } from "./icons.js" */
/** @import { Summary, Tone, View } from "./types.js" */
import { h, part, patch } from "./dom.js";
import { brief, capital, percent } from "./format.js";
import { icon } from "./icons.js";
import { badge, banner, progress } from "./parts.js";
import { to } from "./route.js";
import { prose, visible } from "./text.js";
import { verdictOf } from "./views/log.js";

/** @type {(tone: Tone, sign: Icon, words: string, href?: string) => HTMLElement} */
const pill = (tone, sign, words, href) => h(href ? "a" : "span", { class: `pill ${tone}`, href }, icon(sign), words);

/** @type {(views: View[], shown: View, summary: Summary) => HTMLElement[]} */
const tabs = (views, shown, summary) =>
  views.map((view, at) => {
    const [tone, count] = view.count?.(summary) ?? ["plain", 0];
    const link = { class: "tab", href: to(view.path), "aria-current": view === shown && "page" };
    const counter = count > 0 && badge(tone, brief(count));
    return h("a", { ...link, "aria-keyshortcuts": at + 1 }, icon(view.icon), view.title, " ", counter);
  });

/** @type {(shown: View, summary: Summary) => import("./dom.js").Child[]} */
const warnings = (shown, { verification, index, troubles, notes }) => [
  verification.state === "failed" &&
    shown.path !== "log" &&
    banner(
      "bad",
      "failed",
      h("strong", {}, "The log does not verify, so nothing here can be relied on. "),
      h("a", { href: to("log") }, "See what is wrong"),
    ),
  ...troubles
    .filter((why) => why !== verification.error)
    .map((why) => banner("warn", "alert", prose(capital(why)), ".")),
  index.state === "building" &&
    banner(
      "plain",
      "waiting",
      h("strong", {}, `Building the index: ${percent(index.done, index.total)}. `),
      "Frames and burn-downs are incomplete until it is done.",
      progress("Building the index", index),
    ),
  index.state === "waiting" &&
    banner(
      "warn",
      "waiting",
      h("strong", {}, "Waiting for another process that is updating the index. "),
      "Frames and burn-downs may be out of date.",
    ),
  ...(shown.path === "" ? notes : []).map((note) => banner("plain", "note", "Note: ", prose(note), ".")),
];

/** @type {(views: View[], shown: View, summary: Summary, link: { isLost: boolean, isFrozen: boolean }) => void} */
export function drawSurround(views, shown, summary, { isLost, isFrozen }) {
  const verdict = verdictOf(summary.verification);
  document.title = `${summary.waiting > 0 ? `(${summary.waiting}) ` : ""}${shown.title} · Pawl`;
  patch(part("title"), [shown.title]);
  patch(part("subtitle"), [shown.subtitle]);
  patch(part("home"), [summary.law_serial !== null && `Law ${summary.law_serial} in `, ...visible(summary.home)]);
  patch(part("nav"), tabs(views, shown, summary));
  patch(part("pause"), [
    icon(isFrozen ? "play" : "pause"),
    h("span", {}, isFrozen ? "Follow again" : "Freeze the view"),
  ]);
  if (isLost) {
    const why = h("strong", {}, "The dashboard does not answer. ");
    patch(part("pills"), [pill("bad", "alert", "Not connected")]);
    patch(part("banners"), [banner("bad", "alert", why, "What you see may be out of date. Trying again.")]);
    return;
  }
  patch(part("pills"), [
    isFrozen && pill("warn", "pause", "View frozen"),
    summary.running ? pill("good", "running", "Pipeline running") : pill("warn", "stopped", "Pipeline stopped"),
    pill(verdict.tone, verdict.icon, verdict.brief, to("log")),
  ]);
  patch(part("banners"), warnings(shown, summary));
}
