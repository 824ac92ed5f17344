// Drawing the view and the drawer that the address names.

/** @import { Child } from "./dom.js" */
/** @import { Drawn, Summary } from "./types.js" */
import { Trouble } from "./api.js";
import { announce, find, part, patch } from "./dom.js";
import { banner } from "./parts.js";
import { current, here } from "./route.js";
import { drawSurround } from "./surround.js";
import { prose } from "./text.js";
import { account } from "./views/account.js";
import { approvals } from "./views/approvals.js";
import { budgets } from "./views/budgets.js";
import { closings } from "./views/closings.js";
import { frames } from "./views/frames.js";
import { log } from "./views/log.js";
import { refusals } from "./views/refusals.js";
import { frame, turn } from "./views/trace.js";

const VIEWS = [budgets, frames, refusals, closings, approvals, log];
const DRAWERS = { account, frame, turn };

let drawing = new AbortController();
/** @type {string | undefined} */
let drawnPath;
let drawnAddress = "";

const shownView = () => VIEWS.find((view) => view.path === current().view) ?? budgets;

/**
 * Shows the server's complaint in place of what it was asked for.
 * @param {unknown} error
 */
function excuse(error) {
  if (!(error instanceof Trouble)) throw error;
  return { body: [banner("warn", "alert", "This cannot be shown: ", prose(error.message), ".")] };
}

/** @type {(summary: Summary, link: { isLost: boolean, isFrozen: boolean }) => void} */
export const drawAround = (summary, link) => drawSurround(VIEWS, shownView(), summary, link);

/** Whether the view is of the summary alone. Such a view is never frozen, and is emptied when the server is lost. */
export const isOfSummary = () => shownView() === log;

/**
 * A later call takes over from an earlier one.
 * @type {(summary: Summary, isAsked: boolean) => Promise<void>}
 */
export async function draw(summary, isAsked) {
  drawing.abort();
  drawing = new AbortController();
  const [{ signal }, { params }, view, address] = [drawing, current(), shownView(), location.hash];
  const [name, drawer] = Object.entries(DRAWERS).find(([name]) => params.has(name)) ?? [];
  // Opening or closing a drawer leaves the list as it is, which matters while that is frozen.
  const staysAsItIs = isAsked && drawnAddress === here({});
  if (!staysAsItIs) drawnAddress = "";
  const answers = await Promise.all([
    staysAsItIs ? undefined : view.draw(params, summary, signal).catch(excuse),
    drawer?.(params.get(name ?? "") ?? "", signal, params).catch(excuse),
  ]).catch((error) => (signal.aborted ? undefined : Promise.reject(error)));
  if (signal.aborted || !answers || address !== location.hash) return;

  const [[drawn, detail], focused] = [answers, document.activeElement];
  const isNewView = drawnPath !== undefined && drawnPath !== view.path;
  [drawnPath, drawnAddress] = [view.path, here({})];
  if (drawn) showView(drawn, view.search, isNewView);
  showDrawer(detail);
  if (isNewView) scrollTo(0, 0);
  if (isNewView || !focused?.isConnected) refocus(isNewView ? null : focused);
  if (isAsked && drawn && !detail) announce(document.querySelector("#shown, .empty h2")?.textContent ?? "");
}

/** @type {(drawn: Drawn, hint: string | undefined, isNewView: boolean) => void} */
function showView({ lead = [], filters = [], body }, hint, isNewView) {
  const search = find("search", HTMLInputElement);
  part("toolbar").hidden = !hint;
  search.placeholder = hint ?? "";
  search.ariaLabel = hint ?? "";
  if (isNewView || document.activeElement !== search) search.value = current().params.get("q") ?? "";
  patch(part("lead"), lead);
  patch(part("filters"), filters);
  patch(part("view"), body);
}

/** @param {{ title?: Child[], body: Child[] } | undefined} detail */
function showDrawer(detail) {
  const dialog = find("drawer", HTMLDialogElement);
  if (!detail) return dialog.close();
  patch(part("drawer-title"), detail.title ?? ["Details"]);
  patch(part("drawer-body"), detail.body);
  if (dialog.open) return;
  dialog.showModal();
  dialog.scrollTo(0, 0);
}

/**
 * Gives the keyboard a place to go on from, when what it was on has gone.
 * @param {Element | null} lost
 */
function refocus(lost) {
  const wasInList = lost?.matches("[rel], [data-row]");
  const heir =
    document.querySelector("#drawer[open] [data-close]") ?? (wasInList && document.querySelector("#view [data-row]"));
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: !lost?.matches("[rel]") });
  else part("title").focus({ preventScroll: true });
}
