// Whether the frame log verifies.

/** @import { Child } from "../dom.js" */
/** @import { Icon } from "../icons.js" */
/** @import { Report, Tone, Verification, View } from "../types.js" */
import { h } from "../dom.js";
import { capital, clock, counted, exact, percent, time } from "../format.js";
import { icon } from "../icons.js";
import { banner, command, facts, progress } from "../parts.js";
import { prose, quoted } from "../text.js";

/**
 * Green only if `pawl verify` would exit with 0 for the files as they are now.
 * @type {(verification: Verification) => { tone: Tone, icon: Icon, brief: string, title: string }}
 */
export function verdictOf({ state, current, checked, report, done = 0, total = 0 }) {
  if (state === "failed") return { tone: "bad", icon: "failed", brief: "Log fails", title: "The log does not verify" };
  if (state === "checking") {
    return { tone: "plain", icon: "shield", brief: `Verifying ${percent(done, total)}`, title: "Verifying the log" };
  }
  if (report?.mismatches) {
    return { tone: "bad", icon: "alert", brief: "Log has a mismatch", title: "The log is valid, and shows a mismatch" };
  }
  if (report && !report.end_vouched) {
    return { tone: "warn", icon: "alert", brief: "End not vouched for", title: "The log is valid as far as it goes" };
  }
  if (current && report && report.first_segment > 1) {
    const brief = `Verified from segment ${report.first_segment}`;
    return { tone: "plain", icon: "shield", brief, title: "The log verifies, and its start is absent" };
  }
  if (current) return { tone: "good", icon: "passed", brief: "Log verified", title: "The log verifies" };
  const then = clock(checked ?? "");
  return { tone: "plain", icon: "shield", brief: `Verified at ${then}`, title: `The log verified at ${then}` };
}

/** @type {(verification: Verification) => Child[]} */
function meaning({ state, current, error = "", record, file, offset, done = 0, total = 0 }) {
  const soft = (/** @type {Child[]} */ ...words) => h("p", { class: "soft" }, words);
  if (state === "checking")
    return [soft("It is being read from its first record."), progress("Verifying", { done, total })];
  const again = !current && soft("The files have changed since, and are being checked again.");
  if (state === "passed") {
    return [again || soft("Its chain and signatures are whole, and every action was within the law in force.")];
  }
  const place = file && soft(`Record ${exact(record ?? 0)}, at byte ${exact(offset ?? 0)} of `, quoted(file));
  return [h("p", {}, prose(capital(error)), "."), place, again];
}

/**
 * What a log may hold and still pass, though an auditor should know of it.
 * @param {Report} report
 */
const caveats = (report) =>
  [
    report.mismatches > 0 && `Mismatches: ${exact(report.mismatches)}. A stage was faulty or subverted.`,
    report.gap &&
      `A repair began this log. The one before verified only up to action ${exact(report.gap.verified_to_engagement)}.`,
    report.first_segment > 1 &&
      `Segments before ${report.first_segment} are archived or missing, so its snapshot was taken as given.`,
    !report.end_vouched &&
      "With no ledger to read, this cannot vouch for the end: later records may have been cut off. The command below says how to check.",
    !report.clean &&
      !report.running &&
      "The log does not end with an orderly stop, as after a crash or in any copy of a running pipeline.",
    report.ledgers_rebuilt > 0 && `Ledgers rebuilt by a repair: ${exact(report.ledgers_rebuilt)}.`,
  ].map((words) => words && banner("warn", "alert", words));

/** @type {(report: Report, verification: Verification) => HTMLElement} */
function contents(report, { checked, read_in_full }) {
  const unless0 = (/** @type {number} */ count, more = "") => count > 0 && exact(count) + more;
  return facts({
    Frames: `${exact(report.frames)}, for ${counted(report.units, "unit")}`,
    Records: `${exact(report.records)} in ${counted(report.segments, "segment")}`,
    Signatures: exact(report.signatures),
    Laws: exact(report.laws),
    Rulings: exact(report.rulings),
    Ledger: report.ledger_agrees ? "Agrees" : "Not readable by this user",
    Forfeits: unless0(report.forfeits, `, for ${counted(report.forfeited_units, "unit")}`),
    "No outcome": unless0(report.frames_without_outcome, ", still running or cut off by a crash"),
    "Not yet signed": unless0(report.unsigned_records),
    "Set aside": unless0(report.set_asides),
    Deployment: h("code", {}, report.deployment),
    "Last checked": checked && time(checked),
    "Read in full": read_in_full && time(read_in_full),
  });
}

/** @type {View} */
export const log = {
  path: "log",
  title: "Log",
  subtitle: "Whether the frame log is whole, and every action in it lawful.",
  icon: "shield",
  async draw(_params, { verification }) {
    const [verdict, { report }] = [verdictOf(verification), verification];
    const words = h("div", {}, h("h2", {}, verdict.title), meaning(verification));
    const card = (/** @type {string} */ title, /** @type {Child} */ content) =>
      h("section", { class: "card padded section", "data-key": title }, h("h2", {}, title), content);
    const check = report && report.first_segment > 1 ? "pawl verify --archived" : "pawl verify";
    const body = [
      h("section", { class: `card verdict ${verdict.tone}` }, icon(verdict.icon), words),
      ...(report ? [...caveats(report), card("What it holds", contents(report, verification))] : []),
      card("Check it yourself", command(check)),
    ];
    return { body };
  },
};
