// What a page gets from the shell: its query, kept in the address, and a way to stay current.

import { address, live } from "./api.js";
import { fill, h } from "./dom.js";
import { afterTyping, button, notice } from "./widgets.js";

const QUIET_MS = 500;

export const link = (name, query) => address(`#/${name}`, query);

export class Page {
  #left = new AbortController();
  #load = null;
  #busy = false;
  #stale = false;

  /** Aborts when the page is left. */
  signal = this.#left.signal;
  /** Shows why the last load failed. */
  problem = h("div");

  constructor(name, query) {
    this.name = name;
    this.query = query;
  }

  /** Runs `load` now, after each live change on `topics`, and every `periodMs`. */
  keepCurrent(load, topics, periodMs) {
    this.#load = load;
    const refresh = () => document.hidden || this.refresh();
    for (const topic of [...topics, "connection"]) {
      live.addEventListener(topic, refresh, { signal: this.signal });
    }
    if (periodMs) {
      const timer = setInterval(refresh, periodMs);
      this.signal.addEventListener("abort", () => clearInterval(timer));
    }
    this.refresh();
  }

  /** One load runs at a time, with a pause after it, however many changes arrive. */
  async refresh() {
    this.#stale = true;
    if (this.#busy) return;
    this.#busy = true;
    while (this.#stale && !this.signal.aborted) {
      this.#stale = false;
      await this.#attempt();
      await new Promise((resolve) => {
        this.wake = resolve;
        setTimeout(resolve, QUIET_MS);
      });
    }
    this.#busy = false;
  }

  async #attempt() {
    try {
      await this.#load();
      fill(this.problem);
    } catch (error) {
      if (this.signal.aborted) return;
      const retry = button("Try again", () => this.change({}));
      fill(this.problem, notice(error.message)).firstChild.append(retry);
    }
  }

  change(changes, { remember = false } = {}) {
    Object.assign(this.query, changes);
    history[remember ? "pushState" : "replaceState"](null, "", link(this.name, this.query));
    if (changes.offset || changes.before) window.scrollTo(0, 0);
    this.refresh();
    this.wake?.();
  }

  /** A bar of fields, each of which sets the part of the query that has its name. */
  toolbar(...fields) {
    const bar = h("form.toolbar", { role: "search" }, fields);
    for (const control of bar.elements) control.value = this.query[control.name] ?? "";
    bar.onsubmit = (event) => event.preventDefault();
    bar.oninput = afterTyping(() => {
      if (this.signal.aborted) return;
      this.change({ ...Object.fromEntries(new FormData(bar)), offset: null, before: null });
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
