// The page's whole state, kept in its address: "#timeline&event=cpu&select=main".

/** @typedef {Record<string, string | null>} Changes Null and "" take a key out. */

// Browsers refuse more than about 100 changes of history in 30 s.
const MOST_WRITES = 70;
const WRITE_PERIOD_MS = 30000;
const REST_MS = 300;

export class Address {
  #values = new URLSearchParams();
  #gesture = "";
  #timer = 0;
  /** @type {number[]} */
  #writeTimes = [];

  /** @param {() => void} onTravel Called after Back, Forward or an edit of the address. */
  constructor(onTravel) {
    this.#read();
    addEventListener("hashchange", () => {
      this.#read();
      onTravel();
    });
  }

  /** @param {string} key */
  get(key) {
    return this.#values.get(key) ?? "";
  }

  /**
   * @param {Changes} changes
   * @param {string} gesture Changes in a row with the same one, such as typing, are one step for Back.
   */
  set(changes, gesture = "") {
    const entries = Object.entries(changes).filter(([key, value]) => this.get(key) !== (value ?? ""));
    if (entries.length === 0) return;
    const continues = gesture !== "" && gesture === this.#gesture;
    if (this.#timer && !continues) this.#write("replaceState");
    for (const [key, value] of entries) {
      if (value) this.#values.set(key, value);
      else this.#values.delete(key);
    }
    this.#gesture = gesture;
    this.#writeTimes = this.#writeTimes.filter((time) => time > performance.now() - WRITE_PERIOD_MS);
    if (!continues || this.#writeTimes.length < MOST_WRITES)
      return this.#write(continues ? "replaceState" : "pushState");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#write("replaceState"), REST_MS);
  }

  #read() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#gesture = "";
    this.#values = new URLSearchParams(location.hash.slice(1).replace(/^(?=[^=&]+(&|$))/, "view="));
  }

  /** @param {"pushState" | "replaceState"} how */
  #write(how) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#writeTimes.push(performance.now());
    const rest = new URLSearchParams(this.#values);
    rest.delete("view");
    const parts = [encodeURIComponent(this.get("view")), rest.toString()];
    history[how](null, "", `#${parts.filter(Boolean).join("&")}`);
  }
}

/** In seconds, as --time takes it. @param {number} from @param {number} to */
export function rangeText(from, to) {
  return [from, to].map((ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "")).join("..");
}

/** @param {string} text @returns {[number, number] | null} In ns. */
export function parseRange(text) {
  const [from, to] = text.split("..").map((seconds) => Math.round(Number(seconds) * 1e9));
  return Number.isFinite(from) && Number.isFinite(to) && from < to ? [from, to] : null;
}
