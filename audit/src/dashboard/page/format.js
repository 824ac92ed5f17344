// Numbers and times, as people read them. Times are the browser's local ones.

import { h } from "./dom.js";

const EXACT = new Intl.NumberFormat("en");
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

/** @param {number} value */
export const exact = (value) => EXACT.format(value);

/** @param {number} value */
export const brief = (value) => (value < 1e7 ? EXACT : BRIEF).format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Only none is 0%, and only all is 100%.
 * @type {(share: number, all: number) => string}
 */
export function percent(share, all) {
  const whole = all > 0 ? Math.floor((100 * share) / all) : 0;
  return whole === 0 && share > 0 ? "<1%" : `${whole}%`;
}

/** @param {string} words */
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);

/**
 * A name from the logs, such as `timed_out`, as words.
 * @param {string} name
 */
export const worded = (name) => capital(name.replaceAll("_", " "));

/**
 * The time of day, with the date unless that is today.
 * @param {string} instant
 */
export function clock(instant) {
  const date = new Date(instant);
  if (Number.isNaN(date.getTime())) return instant;
  return DAY.format(date) === DAY.format(new Date()) ? CLOCK.format(date) : `${DAY.format(date)} ${CLOCK.format(date)}`;
}

/** @param {string} instant */
export const time = (instant) => h("time", { datetime: instant, title: instant }, clock(instant));
