// The frame that every page shares: heading, tabs, search, theme, and the keys. What it shows follows from
// the address alone: an action calls go(), and every view then reads the address in its refresh().

import { Address } from "pmcb/address.js";
import { button, byId, element, emptyView, fill } from "pmcb/dom.js";
import { Search } from "pmcb/search.js";
import { counted, formatExact } from "pmcb/units.js";

/** @import {Changes} from "pmcb/address.js" */
/** @import {Fact} from "pmcb/dom.js" */

/**
 * @typedef {{count: number, position: number, note?: string, step: (by: 1 | -1) => void}} Matches
 * @typedef {Record<string, () => void>} Keys By KeyboardEvent.key.
 * @typedef {{element: HTMLElement, refresh: () => void, keys?: Keys, matches?: () => Matches}} View
 * @typedef {{id: string, label: string, create: () => View | Promise<View>}} Tab
 */

/** @param {string} title @param {string} subtitle @param {Fact[]} figures */
export function showHeading(title, subtitle, figures) {
  document.title = `${title} · pmcb`;
  byId("title").textContent = byId("title").title = title;
  byId("subtitle").textContent = subtitle;
  fill(
    byId("figures"),
    figures.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
}

/** Each has a line of its own, warnings first. @param {{isWarning: boolean, text: string}[]} notices */
export function showNotices(notices) {
  const lines = [...notices]
    .sort((a, b) => Number(b.isWarning) - Number(a.isWarning))
    .map(({ text, isWarning }) => element("li", { class: isWarning ? "warning" : "" }, text));
  fill(byId("notices"), [
    element("summary", {}, counted(lines.length, "notice")),
    element("ul", {}, ...lines),
  ]);
  byId("notices").hidden = lines.length === 0;
}

export class Shell {
  /** @type {Search | null} */
  search = null;
  /** Loads what the address asks for, before anything is shown. */
  prepare = async () => {};
  /** Called before the view in front is refreshed. */
  onRefresh = () => {};
  #address = new Address(() => this.#render());
  /** @type {Tab[]} */
  #tabs = [];
  /** @type {Map<string, View | Promise<View>>} */
  #views = new Map();
  /** @type {View | null} */
  #inFront = null;
  /** @type {HTMLElement[]} */
  #buttons = [];
  #renderings = 0;
  #query = "";
  #searchBox = /** @type {HTMLInputElement} */ (byId("search"));
  #prefersDark = matchMedia("(prefers-color-scheme: dark)");
  /** @type {Element | null} The control that was last used by pointer, and so has no claim on the keys. */
  #clicked = null;
  /** @type {EventTarget | null} */
  #lastKeyTarget = null;

  /** @param {Tab[]} tabs */
  start(tabs) {
    this.#tabs = tabs;
    this.#buttons = tabs.map((tab, index) =>
      button(
        { role: "tab", id: `tab-${tab.id}`, title: `Key ${index + 1}` },
        () => this.go({ view: tab.id }),
        tab.label,
      ),
    );
    fill(byId("tabs"), this.#buttons);
    byId("theme").addEventListener("click", () => this.#switchTheme());
    byId("previous").addEventListener("click", () => this.#stepMatch(-1));
    byId("next").addEventListener("click", () => this.#stepMatch(1));
    byId("notices").addEventListener("click", (event) => this.#foldNotices(event));
    this.#searchBox.addEventListener("input", () => this.go({ search: this.#searchBox.value }, "typing"));
    this.#prefersDark.addEventListener("change", () => this.#render());
    document.addEventListener("keydown", (event) => this.#onKey(event));
    document.addEventListener("pointerdown", ({ target }) => {
      this.#clicked = /** @type {Element} */ (target).closest("button, select, summary");
      this.#lastKeyTarget = null;
    });
    document.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLSelectElement && target !== this.#lastKeyTarget) this.#focusView();
    });
    return this.#render();
  }

  /** @param {string} key */
  get(key) {
    return this.#address.get(key);
  }

  /** @param {Changes} changes @param {string} [gesture] As for Address.set(). */
  go(changes, gesture) {
    this.#address.set(changes, gesture);
    return this.#render();
  }

  /** @param {string} id */
  async viewOf(id) {
    const tab = this.#tabs.find((each) => each.id === id) ?? this.#tabs[0];
    const view = this.#views.get(tab.id) ?? tab.create();
    this.#views.set(tab.id, view);
    return view;
  }

  get #current() {
    return Math.max(
      0,
      this.#tabs.findIndex((tab) => tab.id === this.get("view")),
    );
  }

  async #render() {
    const rendering = ++this.#renderings;
    const panel = byId("view");
    this.#showFrame();
    panel.setAttribute("aria-busy", "true");
    const view = await this.prepare()
      .then(() => this.viewOf(this.get("view")))
      .catch((error) => /** @type {View} */ (emptyView(error.message)));
    if (rendering !== this.#renderings) return;

    panel.removeAttribute("aria-busy");
    if (view !== this.#inFront) {
      if (!view.element.isConnected) panel.append(view.element);
      if (this.#inFront) this.#inFront.element.hidden = true;
      this.#inFront = view;
      view.element.hidden = false;
      byId("tooltip").hidden = true;
    }
    this.onRefresh();
    view.refresh();
    this.#showMatches();
  }

  #showFrame() {
    const current = this.#current;
    this.#buttons.forEach((tabButton, index) => {
      tabButton.setAttribute("aria-selected", String(index === current));
      tabButton.tabIndex = index === current ? 0 : -1;
    });
    byId("view").setAttribute("aria-labelledby", this.#buttons[current].id);
    byId("notices").toggleAttribute("open", this.get("notices") !== "folded");
    const isDark = this.get("theme") ? this.get("theme") === "dark" : this.#prefersDark.matches;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    if (this.#searchBox.value !== this.get("search")) this.#searchBox.value = this.get("search");
    if (this.#query === this.get("search").trim()) return;
    this.#query = this.get("search").trim();
    try {
      this.search = this.#query ? new Search(this.#query) : null;
      this.#searchBox.removeAttribute("aria-invalid");
    } catch {
      this.search = null;
      this.#searchBox.setAttribute("aria-invalid", "true");
    }
  }

  #showMatches() {
    const matches = this.search && this.#inFront?.matches?.();
    byId("found").hidden = !matches;
    if (!matches) return;
    const { count, position, note } = matches;
    const text =
      position < 0
        ? counted(count, "match", "matches")
        : `${formatExact(position + 1)} of ${formatExact(count)}`;
    byId("matches").textContent = count === 0 ? "no match" : [text, note].filter(Boolean).join(" · ");
  }

  /** @param {1 | -1} by */
  #stepMatch(by) {
    const matches = this.search && this.#inFront?.matches?.();
    if (matches?.count) matches.step(by);
  }

  /** @param {Event} event */
  #foldNotices(event) {
    if (!(/** @type {Element} */ (event.target).closest("summary"))) return;
    event.preventDefault();
    this.go({ notices: this.get("notices") ? null : "folded" });
  }

  #focusView() {
    const target = this.#inFront?.element.querySelector('[tabindex="0"]') ?? this.#buttons[this.#current];
    /** @type {HTMLElement} */ (target).focus();
  }

  #switchTheme() {
    this.go({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }, "theme");
  }

  /** @param {1 | -1} step */
  #stepTab(step) {
    this.go({ view: this.#tabs.at((this.#current + step) % this.#tabs.length)?.id ?? null });
    this.#buttons[this.#current].focus();
  }

  /** @returns {Keys} */
  #keysInSearch(isShifted = false) {
    return {
      Escape: () => this.go({ search: null }).then(() => this.#focusView()),
      Enter: () => {
        this.#focusView();
        this.#stepMatch(isShifted ? -1 : 1);
      },
    };
  }

  /** A control that was reached by keyboard keeps the keys that work it. @param {Element} target @returns {Keys} */
  #keysAt(target) {
    /** @type {Keys} */
    const keys = { "/": () => (this.#searchBox.focus(), this.#searchBox.select()) };
    this.#tabs.forEach(({ id }, index) => {
      keys[index + 1] = () => this.go({ view: id }).then(() => this.#focusView());
    });
    const isInUse = target !== this.#clicked && target.matches("button, select, summary");
    if (isInUse && target.matches("select")) return keys;
    keys.t = () => this.#switchTheme();
    keys.n = () => this.#stepMatch(1);
    keys.N = () => this.#stepMatch(-1);
    for (const [key, action] of Object.entries(this.#inFront?.keys ?? {})) {
      if (isInUse && key === "Enter") continue;
      keys[key] = () => {
        byId("tooltip").hidden = true;
        this.#focusView();
        action();
      };
    }
    if (isInUse && target.matches("[role=tab]")) {
      keys.ArrowLeft = () => this.#stepTab(-1);
      keys.ArrowRight = () => this.#stepTab(1);
    }
    return keys;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const target = /** @type {Element} */ (event.target);
    if (event.key === "Tab") this.#clicked = null;
    this.#lastKeyTarget = target;
    const keys = target === this.#searchBox ? this.#keysInSearch(event.shiftKey) : this.#keysAt(target);
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  }
}
