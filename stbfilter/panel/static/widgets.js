// The parts that pages are made of.

import { get } from "./api.js";
import { fill, h, icon, showList, showOne } from "./dom.js";
import { number, sentence } from "./format.js";

const TOAST_MS = 6000;
const TYPING_MS = 200;

export function toast(message, kind = "good") {
  const element = h(`div.toast.${kind}`, { popover: "manual", role: "status" }, sentence(message));
  document.querySelector(".toast")?.remove();
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), TOAST_MS);
}

/** A button that is disabled while its action runs, and shows the action's error. */
export function button(label, action, { kind = "plain", symbol, bare = false } = {}) {
  const hint = bare ? label : null;
  const element = h(
    `button.${kind}${bare ? ".bare" : ""}`,
    { type: "button", title: hint, "aria-label": hint },
    symbol && icon(symbol),
    !bare && label,
  );
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    }
    element.ariaBusy = null;
  };
  return element;
}

export const badge = (text, kind = "plain") => h(`span.badge.${kind}`, null, text);

export const notice = (message, kind = "bad") =>
  h(`p.notice.${kind}`, { role: "alert" }, icon("warning"), h("span", null, sentence(message)));

export const empty = (symbol, title, advice, ...actions) =>
  h(
    "div.empty",
    null,
    icon(symbol),
    h("h2", null, title),
    h("p", null, advice),
    h("div.row", null, actions),
  );

export const heading = (title, ...actions) =>
  h("header.heading", null, h("h1", null, title), h("div.row", null, actions));

/** A 16:9 picture that shows a plain placeholder while it has no image. */
export function picture(source, description = "", ...overlays) {
  const image = h("img", { loading: "lazy", alt: description });
  image.onload = () => image.classList.add("loaded");
  image.onerror = () => image.classList.remove("loaded");
  if (source) image.src = source;
  return h("span.picture", null, icon("picture"), source && image, overlays);
}

/** The picture at the top of a card, as a button, with badges over it. */
export function cover(label, action, content, ...badges) {
  const open = fill(button(label, action, { kind: "cover" }), content);
  open.ariaLabel = label;
  return h("div.covered", null, open, h("span.row", null, badges));
}

export const tile = (title, value, ...notes) =>
  h("section.panel.tile", null, h("h2.muted", null, title), h("strong", null, value), notes);

export const field = (label, control, hint) =>
  h("label.field", null, h("span", null, label), control, hint && h("small", null, hint));

export const tick = (label, properties) =>
  h("label.tick", null, h("input", { type: "checkbox", ...properties }), h("span", null, label));

export const select = (options, properties) =>
  h(
    "select",
    properties,
    Object.entries(options).map(([value, label]) => h("option", { value }, label)),
  );

export const facts = (pairs) =>
  h(
    "dl.facts",
    null,
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([term, value]) => [h("dt", null, term), h("dd", null, value)]),
  );

/** On a phone each row is a block, in which a cell is named by its `data-title`. */
export const table = (titles, rows) =>
  h(
    "div.scroller",
    { tabIndex: 0 },
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        null,
        rows.map((row) =>
          h(
            "tr",
            null,
            row.map((cell, index) => h("td", { "data-title": titles[index] }, cell)),
          ),
        ),
      ),
    ),
  );

export function afterTyping(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_MS);
  };
}

/** A field for the name of one of the "channels" or "filters", with suggestions from the daemon. */
export function nameField(collection, properties) {
  const suggestions = h("datalist", { id: `names-${Math.random()}` });
  const input = h("input", { type: "search", list: suggestions.id, ...properties });
  const suggest = async () => {
    const query = { search: input.value };
    const { names } = await get(`api/names/${collection}`, query).catch(() => ({ names: [] }));
    showList(suggestions, names, { build: (value) => h("option", { value }) });
  };
  input.addEventListener("focus", suggest);
  input.addEventListener("input", afterTyping(suggest));
  return h("span.suggesting", null, input, suggestions);
}

export function chooseFiles(options) {
  document.querySelector("input[type=file]")?.remove();
  return new Promise((resolve) => {
    // Safari may collect an input that is not in the page before the user has chosen.
    const input = h("input", { type: "file", hidden: true, ...options });
    input.onchange = input.oncancel = () => (resolve([...input.files]), input.remove());
    document.body.append(input);
    input.click();
  });
}

/** Gets a page of a list. If deletions have emptied that page, turns to one that has items. */
export async function getPage(page, path, query, signal) {
  const answer = await get(path, query, signal);
  if (!answer.items.length && (page.query.offset || page.query.before)) {
    const offset = Math.max(0, Math.ceil(answer.total / query.limit) - 1) * query.limit;
    page.change({ offset: offset || null, before: null });
    signal.throwIfAborted();
  }
  return answer;
}

/** Shows previous and next in `place`, for a list that is paged by `offset`. */
export function pager(place, page, total, size) {
  const offset = Number(page.query.offset ?? 0);
  const last = Math.min(total, offset + size);
  const step = (label, to, disabled) =>
    Object.assign(
      button(label, () => page.change({ offset: to || null })),
      { disabled },
    );
  const build = () =>
    h(
      "div.pager",
      null,
      step("Previous", Math.max(0, offset - size), offset === 0),
      `${number(Math.min(offset + 1, last))}–${number(last)} of ${number(total)}`,
      step("Next", offset + size, last >= total),
    );
  showList(place, total > size || offset ? [[offset, total]] : [], { build });
}

/** Shows newest and older in `place`, for a list that is paged by a cursor. */
export function cursorPager(place, page, next) {
  const build = () =>
    h(
      "div.pager",
      null,
      page.query.before && button("Newest", () => page.change({ before: null })),
      next && button("Older", () => page.change({ before: next }, { remember: true })),
    );
  showOne(place, [page.query.before, next], build);
}
