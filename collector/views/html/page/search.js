// What a search matches: names as they are shown, and modules.

/** @typedef {{name: string, shortName: string, label: string, module: string}} Named */

export class Search {
  /** @type {WeakMap<Named[], Set<Named>>} */
  #found = new WeakMap();
  #expression;
  #lower;

  /** Throws if it is a bad regular expression. @param {string} query */
  constructor(query) {
    const pattern = /^\/(.+)\/$/.exec(query)?.[1];
    this.#expression = pattern ? new RegExp(pattern, "i") : null;
    this.#lower = query.toLowerCase();
  }

  /** @param {string | null} text */
  matches(text) {
    if (!text) return false;
    return this.#expression?.test(text) ?? text.toLowerCase().includes(this.#lower);
  }

  /**
   * Hidden template arguments and parameters count only if the query spells some out. A program's
   * functions are often named after it, so part of a module's name counts only if no function's matches.
   * @param {Named[]} functions
   */
  among(functions) {
    const known = this.#found.get(functions);
    if (known) return known;
    const wantsFullName = !this.#expression && /\(|<[^>]/.test(this.#lower);
    /** @param {Named} func */
    const byName = ({ label, shortName, name }) =>
      this.matches(label) || this.matches(shortName) || (wantsFullName && this.matches(name));
    const found = new Set(functions.filter(byName));
    const isNamed = found.size > 0;
    for (const func of functions)
      if (isNamed ? `${func.module.toLowerCase()}.`.startsWith(`${this.#lower}.`) : this.matches(func.module))
        found.add(func);
    this.#found.set(functions, found);
    return found;
  }
}

/** The next of `count` matches, or the one before; -1 is none. @param {number} position @param {number} step @param {number} count */
export function stepAround(position, step, count) {
  return position < 0 && step < 0 ? count - 1 : (position + step + count) % count;
}
