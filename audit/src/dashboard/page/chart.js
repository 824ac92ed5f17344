// Bars and burn-down curves. They are SVG attributes, since the security policy allows no inline style.

/** @import { Point, Tone } from "./types.js" */
import { h, svg } from "./dom.js";
import { brief, clock, exact, time } from "./format.js";

/**
 * Its figures must stand beside it as text.
 * @type {(share: number, all: number, tone: Tone) => SVGElement}
 */
export function meter(share, all, tone) {
  const width = share > 0 ? Math.max(1, (100 * share) / all) : 0;
  return svg("svg", { class: `meter ${tone}`, "aria-hidden": "true" }, svg("rect", { width: `${width}%`, height: 6 }));
}

/**
 * Units left over time, in steps, from the whole capacity down. `points` is not empty.
 * @type {(points: Point[], capacity: number, tone: Tone, rules?: number[]) => SVGElement}
 */
export function curve(points, capacity, tone, rules = [100]) {
  const times = points.map((point) => Date.parse(point.time));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const steps = points.map(({ units_left }, at) => {
    const x = end > start ? 2 + (96 * ((times[at] ?? start) - start)) / (end - start) : 50;
    return `H${x.toFixed(2)}V${(100 - (100 * units_left) / Math.max(capacity, 1)).toFixed(2)}`;
  });
  const path = `M0 0${steps.join("")}H100`;
  const [first, last] = [points.at(0), points.at(-1)];
  const label = `From ${exact(capacity)} units at ${clock(first?.time ?? "")} to ${exact(last?.units_left ?? 0)} at ${clock(last?.time ?? "")}`;
  return svg(
    "svg",
    { class: `curve ${tone}`, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "rule", d: rules.map((y) => `M0 ${y}H100`).join("") }),
    svg("path", { class: "area", d: `${path}V100H0z` }),
    svg("path", { class: "stroke", d: path }),
  );
}

/**
 * The same, with axes.
 * @type {(points: Point[], capacity: number, tone: Tone) => HTMLElement}
 */
export function chart(points, capacity, tone) {
  const marks = [capacity, capacity / 2, 0].map((units) => h("span", {}, brief(units)));
  const ends = [points.at(0), points.at(-1)].map((point) => point && time(point.time));
  return h(
    "div",
    { class: "chart" },
    h("div", { class: "scale", "aria-hidden": "true" }, marks),
    curve(points, capacity, tone, [0, 50, 100]),
    h("div", { class: "spread", "aria-hidden": "true" }, ends),
  );
}
