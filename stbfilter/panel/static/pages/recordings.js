import { fill, h, showList } from "../dom.js";
import { bytes, dateTime, duration, secondsBetween } from "../format.js";
import { link } from "../page.js";
import { recordingActions, resumed, watch } from "../viewer.js";
import {
  badge,
  cover,
  cursorPager,
  empty,
  field,
  getPage,
  heading,
  nameField,
  picture,
  select,
} from "../widgets.js";

const PAGE_SIZE = 24;

export default function recordings(page) {
  const toolbar = page.toolbar([
    field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
    field("Show", select({ "": "All recordings", true: "Only pinned ones" }, { name: "pinned" })),
  ]);
  const [grid, footer] = [h("div.grid.small"), h("div")];

  async function load(signal) {
    const query = { ...page.query, limit: PAGE_SIZE };
    const { items, next } = await getPage(page, "api/recordings", query, signal);
    const key = ({ id, open, pinned, filters }) => JSON.stringify([id, open, pinned, filters]);
    showList(grid, items, { key, build: card });
    if (items.length) cursorPager(footer, page, next);
    else fill(footer, nothing(Object.values(page.query).some(Boolean)));
  }

  page.keepCurrent(load, ["recording"], 10000, [grid, footer]);
  return [heading("Recordings"), page.problem, toolbar, grid, footer];
}

const nothing = (narrowed) =>
  narrowed
    ? empty("recordings", "No recording fits", "Try a wider search.")
    : empty(
        "recordings",
        "No recordings yet",
        "When a filter matches, the airing is recorded with a few seconds on either side.",
        h("a.button", { href: link("filters") }, "Go to filters"),
      );

function card(recording) {
  const length = duration(secondsBetween(recording.start, recording.end));
  const when = dateTime(recording.start);
  const open = cover(
    `Play ${recording.channel}, ${when}`,
    () => watch(recording.id),
    picture(`api/recordings/${recording.id}/picture`),
    recording.open
      ? badge("● Recording", "bad")
      : [badge(length), badge(bytes(recording.size_bytes))],
  );
  return h(
    "article.card",
    null,
    open,
    h(
      "div.body",
      null,
      h("h2", { title: recording.file }, recording.filters.join(", ") || recording.channel),
      h("p.muted", null, recording.channel),
      h("p.muted", null, [when, resumed(recording)].filter(Boolean).join(", ")),
      h("div.foot", null, recordingActions(recording)),
    ),
  );
}
