import { named, send } from "../api.js";
import { confirmDelete } from "../dialogs.js";
import { fill, h, showList, showOne } from "../dom.js";
import { filterPicture } from "../examples.js";
import { editFilter, filtersFromFiles, filterTrouble } from "../forms/filter.js";
import { takeFromChannel } from "../forms/take.js";
import { count, dateTime, duration, percent, sentence } from "../format.js";
import { link } from "../page.js";
import {
  badge,
  button,
  chooseFiles,
  cover,
  empty,
  field,
  getPage,
  heading,
  pager,
  picture,
  toast,
} from "../widgets.js";

const PAGE_SIZE = 48;

export default function filters(page) {
  const upload = async () => filtersFromFiles(await chooseFiles({ multiple: true }));
  const actions = () => [
    button("From a channel", () => takeFromChannel(), { symbol: "channels" }),
    button("Upload", upload, { kind: "primary", symbol: "upload" }),
  ];
  const toolbar = page.toolbar([field("Search", h("input", { type: "search", name: "search" }))]);
  const hint = h(
    "p.muted.drop-hint",
    null,
    "Drop pictures, clips or sounds anywhere on this page, as many as you like.",
  );
  const [grid, footer] = [h("div.grid.small"), h("div")];
  toolbar.hidden = hint.hidden = true;

  async function load(signal) {
    const query = { ...page.query, limit: PAGE_SIZE };
    const { items, total } = await getPage(page, "api/filters", query, signal);
    toolbar.hidden = total < 9 && !page.query.search;
    hint.hidden = !total;
    showList(grid, items, { build: card });
    const advice =
      "A filter is a picture, a clip or a sound to look out for: an advert, a title card, a jingle. " +
      "Drop files here, or take one from what is on air.";
    if (total) pager(footer, page, total, PAGE_SIZE);
    else if (page.query.search)
      fill(footer, empty("filters", "No filter fits", "Try a wider search."));
    else showOne(footer, "none", () => empty("filters", "No filters yet", advice, actions()));
  }

  acceptDrops(page.signal);
  page.keepCurrent(load, ["filter", "channel"], 10000, [grid, footer]);
  return [heading("Filters", actions()), page.problem, toolbar, hint, grid, footer];
}

function acceptDrops(signal) {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  const drop = async ({ dataTransfer }) => {
    highlight(false);
    // The items are gone after the first await.
    const dropped = [...dataTransfer.items].map(
      (item) => item.webkitGetAsEntry() ?? item.getAsFile(),
    );
    try {
      await filtersFromFiles(await filesIn(dropped.filter(Boolean)));
    } catch (error) {
      toast(error.message, "bad");
    }
  };
  const over = ({ dataTransfer }) => highlight(dataTransfer.types.includes("Files"));
  window.addEventListener("dragover", over, { signal });
  window.addEventListener("dragleave", () => highlight(false), { signal });
  window.addEventListener("drop", drop, { signal });
}

/** The files among `entries` and in their folders, but not the hidden ones. */
async function filesIn(entries) {
  const files = [];
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    if (entry instanceof File) files.push(entry);
    else if (entry.isFile) files.push(await new Promise((...settle) => entry.file(...settle)));
    else {
      const reader = entry.createReader();
      const nextBatch = () => new Promise((...settle) => reader.readEntries(...settle));
      for (let batch; (batch = await nextBatch()).length;) files.push(...(await filesIn(batch)));
    }
  }
  return files;
}

function card(filter) {
  const { name } = filter;
  const trouble = filterTrouble(filter);
  const open = cover(
    `Settings of ${name}`,
    () => editFilter(name),
    picture(!filter.error && filterPicture(name)),
    filter.kind === "sound" && badge("Sound"),
    filter.duration_s > 0 && badge(duration(filter.duration_s)),
    filter.missing_channels.length > 0 && badge("Channel missing", "bad"),
    filter.error && badge("Failed", "bad"),
    !filter.enabled && badge("Off", "warn"),
    filter.search_progress !== null &&
      badge(`Searching history, ${percent(filter.search_progress)}`),
    !filter.record && badge("Log only"),
  );
  const where = filter.channels?.join(", ") ?? "all channels";
  const summary = `${filter.radius ? "custom" : filter.sensitivity} · ${where}`;
  const seen = filter.last_seen && `Last seen ${dateTime(filter.last_seen)}`;
  return h(
    "article.card",
    null,
    open,
    h(
      "div.body",
      null,
      h("h2", null, name),
      trouble
        ? h("p.trouble", null, h("small", null, sentence(trouble)))
        : h("p.muted.clipped", null, sentence(summary)),
      h(
        "div.spread.foot",
        null,
        h(
          "a",
          { href: link("events", { filter: name }), title: seen },
          count(filter.events, "event"),
        ),
        filter.origin === "panel" ? controls(filter) : h("small", null, "Config file"),
      ),
    ),
  );
}

function controls({ name, enabled }) {
  const path = named("filters", name);
  const onchange = ({ target }) =>
    send("PATCH", path, { enabled: target.checked }).catch((error) => {
      target.checked = enabled;
      toast(error.message, "bad");
    });
  const remove = () =>
    confirmDelete(`Delete ${name}?`, "Its events and recordings stay.", () => send("DELETE", path));
  return h(
    "span.spread",
    null,
    h("input.switch", {
      type: "checkbox",
      role: "switch",
      checked: enabled,
      "aria-label": `${name} is on`,
      onchange,
    }),
    button(`Delete ${name}`, remove, { symbol: "remove", bare: true }),
  );
}
