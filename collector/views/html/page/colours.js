// Colours for the canvases, which cannot take them from the style sheet by themselves.

/** @import {Func} from "pmcb/data.js" */

function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

export function readTheme() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const read = (name) => style.getPropertyValue(`--${name}`);
  return {
    font: style.fontFamily,
    panel: read("panel"),
    raised: read("raised"),
    line: read("line"),
    text: read("text"),
    muted: read("muted"),
    accent: read("accent"),
    running: read("running"),
    blocked: read("blocked"),
    preempted: read("preempted"),
    marker: read("marker"),
    counter: read("counter"),
  };
}

/** @typedef {ReturnType<typeof readTheme>} Theme */

/**
 * A fill on which the theme's text can be read.
 * @param {number} hue
 * @param {number} strength From 0, grey, to 1.
 */
export function fillColour(hue, strength, shade = 0) {
  const lightness = (isDark() ? 0.35 + 0.19 * strength : 0.92 - 0.1 * strength) + shade;
  const chroma = 0.005 + 0.115 * strength;
  return `oklch(${lightness.toFixed(3)} ${chroma.toFixed(3)} ${hue.toFixed(0)})`;
}

export function neutralColour() {
  return fillColour(260, 0);
}

/** Blue at -1, grey at 0 and red at 1. @param {number} position */
export function divergingColour(position) {
  return fillColour(position < 0 ? 250 : 25, 1.25 * Math.min(1, Math.abs(position)));
}

/** From 0 to 1, the same for the same text. @param {string} text */
function scatter(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (Math.imul(hash ^ (hash >>> 15), 2246822519) >>> 0) / 2 ** 32;
}

/** Related but distinct colours around one hue. @param {number} hue @param {string} name */
export function namedColour(hue, name, spread = 24) {
  return fillColour(hue + spread * (scatter(name) - 0.5), 0.9, 0.06 * (scatter(`${name}.`) - 0.5));
}

const OTHER_MODULE_HUES = [150, 195, 340, 120];
export const LIBRARY_CALL_HUE = 255;
export const KERNEL_HUE = 305;
export const REGION_HUE = 300;

/** @param {number} rank Of the module, by cost. */
export function moduleHue(rank) {
  if (rank === 0) return isDark() ? 46 : 62; // a dark yellow is brown
  return OTHER_MODULE_HUES[(rank - 1) % OTHER_MODULE_HUES.length];
}

/** @param {Pick<Func, "kind" | "name">} func @param {number} moduleRank */
export function functionColour(func, moduleRank) {
  if (func.kind === "pseudo") return neutralColour();
  if (func.kind === "library") return namedColour(LIBRARY_CALL_HUE, func.name);
  if (func.kind === "kernel") return namedColour(KERNEL_HUE, func.name);
  return namedColour(moduleHue(moduleRank), func.name, moduleRank === 0 ? 48 : 24);
}
