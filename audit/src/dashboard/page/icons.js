import { svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHIELD = "M12 3 4.5 6v6c0 4.3 3 7.5 7.5 9 4.5-1.5 7.5-4.7 7.5-9V6z";

const PATHS = {
  budget: "M4 4v16h16M8 7h3v4h4v4h4",
  frames: "M4 6h.01M4 12h.01M4 18h.01M9 6h11M9 12h11M9 18h11",
  refusal: `${RING}M5.7 5.7l12.6 12.6`,
  closing: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  waiting: `${RING}M12 7v5l3 2`,
  shield: SHIELD,
  passed: `${SHIELD}M9 12l2.2 2.2L15 10`,
  failed: `${SHIELD}M9.8 9.8l4.4 4.4m0-4.4-4.4 4.4`,
  alert: "M12 4 3 19.5h18zM12 10.5v4M12 17h.01",
  note: `${RING}M12 11v5M12 8h.01`,
  running: "M3 12h4l3-7 4 14 3-7h4",
  stopped: "M7 7h10v10H7z",
  pause: "M9 6v12M15 6v12",
  play: "M8 5.5v13l10-6.5z",
  theme: `${RING}M12 3v18M12 8h7.5M12 12h9M12 16h7.5`,
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14.5h8",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  cross: "M8 8l8 8m0-8-8 8",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
