// Building elements. Strings always become text nodes: nothing in the page is parsed as HTML.

import { formatPercent } from "pmcb/units.js";

/**
 * @typedef {Node | string | null | false} Child
 * @typedef {[string, string]} Fact
 * @typedef {{title: string, facts: Fact[], note?: string | null}} Description
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Record<string, string>} attributes @param {() => void} action @param {Child[]} children */
export function button(attributes, action, ...children) {
  const made = element("button", attributes, ...children);
  made.addEventListener("click", action);
  return made;
}

/** It is hidden while it offers no choice. */
export class Menu {
  #select;
  #options = "";

  /** @param {string} label @param {(value: string) => void} choose */
  constructor(label, choose) {
    this.#select = element("select", { name: label });
    this.#select.addEventListener("change", () => choose(this.#select.value));
    this.element = element("label", {}, label, this.#select);
  }

  /** @param {[string, string][]} options Values, and their texts. @param {string} chosen */
  show(options, chosen) {
    if (this.#options !== JSON.stringify(options))
      fill(
        this.#select,
        options.map(([value, text]) => element("option", { value }, text)),
      );
    this.#options = JSON.stringify(options);
    this.#select.selectedIndex = Math.max(
      0,
      options.findIndex(([value]) => value === chosen),
    );
    this.element.hidden = options.length < 2;
  }
}

/** A row of the side panel that can be clicked. @param {string} name @param {string} note @param {string} figure @param {number | null} share @param {() => void} action */
export function bar(name, note, figure, share, action) {
  const parts = [element("span", { class: "clip" }, name), muted(note), element("span", {}, figure)];
  return button({ class: "bar", style: shareStyle(share), title: name }, action, ...parts);
}

/** @param {string} text */
export function remark(text) {
  return element("p", { class: "muted" }, text);
}

/** @param {string} text */
export function muted(text) {
  return element("span", { class: "muted" }, text);
}

/** @param {string} colour */
export function swatch(colour) {
  return element("span", { class: "swatch", style: `background: ${colour}` });
}

/** @param {string} colour @param {string} text */
export function legendEntry(colour, text) {
  return element("span", {}, swatch(colour), text);
}

/** @param {string} low @param {string[]} colours @param {string} high */
export function legendRamp(low, colours, high) {
  const style = `background: linear-gradient(to right, ${colours.join()})`;
  return [element("span", {}, low), element("span", { class: "ramp", style }), element("span", {}, high)];
}

/** For the classes that draw a bar. @param {number | null} share */
export function shareStyle(share) {
  return `--share: ${100 * Math.min(1, share ?? 0)}%`;
}

/** @param {string} text @param {number | null} share */
export function withBar(text, share, colour = "var(--accent)") {
  const style = `${shareStyle(share)}; --colour: ${colour}`;
  return element("span", {}, text, element("span", { class: "share", style }));
}

/** One bar in parts, and its legend. @param {{label: string, amount: number, colour: string}[]} parts */
export function splitBar(parts) {
  const sum = parts.reduce((total, part) => total + part.amount, 0);
  const shown = parts.filter((part) => part.amount / sum >= 0.0005);
  const pieces = shown.map(({ amount, colour }) =>
    element("div", { style: `flex: ${amount / sum}; background: ${colour}` }),
  );
  const legend = shown.map((part) =>
    legendEntry(part.colour, `${part.label} ${formatPercent(part.amount / sum)}`),
  );
  return element(
    "div",
    {},
    element("div", { class: "split" }, ...pieces),
    element("div", { class: "legend" }, ...legend),
  );
}

/** @param {Fact[]} facts */
export function factList(facts) {
  const rows = facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { class: "facts" }, ...rows);
}

/** @param {string} text */
export function emptyView(text) {
  return { element: element("div", { class: "view" }, element("p", { class: "empty" }, text)), refresh() {} };
}
