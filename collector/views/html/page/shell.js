// The frame that every page shares: heading, tabs, search, theme, and the keys that work everywhere.

import { button, byId, element, fill } from "pmcb/dom.js";
import { counted } from "pmcb/units.js";

/** @import {Fact} from "pmcb/dom.js" */

/**
 * @typedef {{element: HTMLElement, refresh: () => void}} View
 * @typedef {{id: string, label: string, create: () => View | Promise<View>}} Tab
 */

/** @param {string} query @returns {((text: string) => boolean) | null} Null for no search. */
function matcher(query) {
  const pattern = /^\/(.+)\/$/.exec(query)?.[1];
  if (pattern) {
    const expression = new RegExp(pattern, "i");
    return (text) => expression.test(text);
  }
  const lower = query.toLowerCase();
  return query ? (text) => text.toLowerCase().includes(lower) : null;
}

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

/**
 * They take one line until they are opened.
 * @param {{isWarning: boolean, text: string}[]} notices
 * @param {boolean} isOpen
 */
export function showNotices(notices, isOpen) {
  const texts = [...notices]
    .sort((a, b) => Number(b.isWarning) - Number(a.isWarning))
    .map(({ text }) => text);
  const count = element("b", {}, counted(texts.length, "notice"));
  const panel = byId("notices");
  fill(panel, [
    element("summary", { class: "clip" }, count, element("span", {}, texts.join(" · "))),
    element("ul", {}, ...texts.map((text) => element("li", {}, text))),
  ]);
  panel.hidden = texts.length === 0;
  panel.classList.toggle(
    "warning",
    notices.some((notice) => notice.isWarning),
  );
  panel.toggleAttribute("open", isOpen);
}

export class Shell {
  /** @type {ReturnType<typeof matcher>} */
  matches = null;
  /** Called before the view in front is refreshed. */
  onRefresh = () => {};
  /** @type {Tab[]} */
  #tabs = [];
  /** @type {Map<Tab, View | Promise<View>>} */
  #views = new Map();
  /** @type {View | null} */
  #inFront = null;
  /** @type {HTMLElement[]} */
  #buttons = [];
  #current = 0;
  #search = /** @type {HTMLInputElement} */ (byId("search"));

  /** @param {Tab[]} tabs */
  start(tabs) {
    this.#tabs = tabs;
    this.#buttons = tabs.map((tab, index) =>
      button(
        { role: "tab", id: `tab-${tab.id}`, title: `Key ${index + 1}` },
        () => this.show(tab.id),
        tab.label,
      ),
    );
    fill(byId("tabs"), this.#buttons);
    byId("tabs").addEventListener("keydown", (event) => this.#onTabKey(event));
    byId("theme").addEventListener("click", () => this.#switchTheme());
    this.#search.addEventListener("input", () => this.#onSearch());
    document.addEventListener("keydown", (event) => this.#onKey(event));
    addEventListener("hashchange", () => this.show(location.hash.slice(1)));

    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    prefersDark.addEventListener("change", () => this.#setTheme(prefersDark.matches));
    document.documentElement.dataset.theme = prefersDark.matches ? "dark" : "light";
    return this.show(location.hash.slice(1));
  }

  /** @param {string} id */
  async show(id) {
    this.#current = Math.max(
      0,
      this.#tabs.findIndex((tab) => tab.id === id),
    );
    const tab = this.#tabs[this.#current];
    const pending = this.#views.get(tab) ?? tab.create();
    this.#views.set(tab, pending);
    this.#buttons.forEach((tabButton, index) => {
      tabButton.setAttribute("aria-selected", String(index === this.#current));
      tabButton.tabIndex = index === this.#current ? 0 : -1;
    });
    byId("view").setAttribute("aria-labelledby", `tab-${tab.id}`);
    byId("view").setAttribute("aria-busy", "true");
    const view = await pending;
    if (tab !== this.#tabs[this.#current]) return view;

    byId("view").removeAttribute("aria-busy");
    if (!view.element.isConnected) byId("view").append(view.element);
    if (this.#inFront) this.#inFront.element.hidden = true;
    this.#inFront = view;
    view.element.hidden = false;
    byId("tooltip").hidden = true;
    this.refresh();
    return view;
  }

  refresh() {
    this.onRefresh();
    this.#inFront?.refresh();
  }

  #focusView() {
    const target = this.#inFront?.element.querySelector('[tabindex="0"]') ?? this.#buttons[this.#current];
    /** @type {HTMLElement} */ (target).focus();
  }

  /** @param {boolean} dark */
  #setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.refresh();
  }

  #switchTheme() {
    this.#setTheme(document.documentElement.dataset.theme !== "dark");
  }

  #onSearch() {
    try {
      this.matches = matcher(this.#search.value.trim());
      this.#search.removeAttribute("aria-invalid");
    } catch {
      this.matches = null;
      this.#search.setAttribute("aria-invalid", "true");
    }
    this.refresh();
  }

  /** @param {KeyboardEvent} event */
  #onTabKey(event) {
    const step = { ArrowLeft: this.#tabs.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    this.show(this.#tabs[(this.#current + step) % this.#tabs.length].id);
    this.#buttons[this.#current].focus();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLSelectElement) return;
    const tab = this.#tabs[Number(event.key) - 1];
    if (event.target === this.#search) {
      if (event.key !== "Escape" && event.key !== "Enter") return;
      if (event.key === "Escape") this.#search.value = "";
      this.#onSearch();
      this.#focusView();
    } else if (event.key === "/") {
      this.#search.focus();
      this.#search.select();
    } else if (event.key === "t") {
      this.#switchTheme();
    } else if (tab) {
      this.show(tab.id).then(() => this.#focusView());
    } else {
      return;
    }
    event.preventDefault();
  }
}
