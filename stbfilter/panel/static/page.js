// What a page gets from the shell: its query, kept in the address, and a way to stay current.

import { address } from "./api.js";
import { fill, h, showList } from "./dom.js";
import { explain } from "./fields.js";
import { follow } from "./live.js";
import { afterTyping, button, notice } from "./widgets.js";

export const link = (name, query) => address(`#/${name}`, query);

/** The query is the one source of what the toolbar, the results and the exports show. */
export class Page {
  #left = new AbortController();
  #restart = null;
  #bar = null;

  /** Aborts when the page is left. */
  signal = this.#left.signal;
  /** Shows why the last load failed. */
  problem = h("div");

  constructor(name, query) {
    this.name = name;
    this.query = query;
  }

  /** Follows as `follow` does. `results` are hidden while they answer another query. */
  keepCurrent(load, topics, periodMs, results = []) {
    let answered = null;
    const retry = (message) => {
      const element = notice(message);
      element.append(button("Try again", () => this.change({})));
      return element;
    };
    const settled = (error) => {
      const asked = link(this.name, this.query);
      if (!error) answered = asked;
      for (const element of results) element.classList.toggle("outdated", answered !== asked);
      const message = explain(error, this.#bar);
      showList(this.problem, message ? [message] : [], { build: retry });
    };
    fill(this.problem);
    this.#restart = follow(load, { topics, periodMs, signal: this.signal, settled });
  }

  change(changes, { remember = false } = {}) {
    Object.assign(this.query, changes);
    history[remember ? "pushState" : "replaceState"](null, "", link(this.name, this.query));
    if (changes.offset || changes.before) window.scrollTo(0, 0);
    for (const control of this.#bar?.elements ?? []) {
      const value = changes[control.name] ?? "";
      if (control.name in changes && control.value !== value) control.value = value;
    }
    this.#restart();
  }

  /**
   * A bar of fields, each of which sets the part of the query that has its name.
   * `replaces` names, for a field, the other parts that a change to it clears.
   */
  toolbar(fields, replaces = {}) {
    const bar = (this.#bar = h("form.toolbar", { role: "search" }, fields));
    for (const control of bar.elements) control.value = this.query[control.name] ?? "";
    bar.onsubmit = (event) => event.preventDefault();
    bar.oninput = afterTyping(() => {
      if (this.signal.aborted) return;
      const typed = [...new FormData(bar)].filter(([name, to]) => to !== (this.query[name] ?? ""));
      const cleared = ["offset", "before", ...typed.flatMap(([name]) => replaces[name] ?? [])];
      this.change(Object.fromEntries([...typed, ...cleared.map((name) => [name, null])]));
    });
    // On a phone it starts folded, so that pictures come first.
    const inUse = [...bar.elements].some((control) => control.value);
    const open = inUse || !matchMedia("(max-width: 44rem)").matches;
    return h("details.folding", { open }, h("summary", null, "Search"), bar);
  }

  leave() {
    this.#left.abort();
  }
}
