import { address, get } from "../api.js";
import { compare } from "../comparison.js";
import { fill, h, icon, showList, showOne } from "../dom.js";
import { filterPicture } from "../examples.js";
import * as format from "../format.js";
import { link } from "../page.js";
import { proofButton } from "../proof.js";
import { lacksLanes, SLICES, timeline } from "../timeline.js";
import { watch } from "../viewer.js";
import {
  badge,
  button,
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

const PAGE_SIZE = 30;
const [FIRST_LANES, ALL_LANES] = [12, 5000];
/** What a click on the timeline adds to the query. */
const ZOOM = ["since", "until"];
const HELD = { coverage: "Too little aired to count", cooldown: "Within the cooldown" };
/** By their length in minutes. */
const SPANS = {
  5: "Last 5 minutes",
  60: "Last hour",
  360: "Last 6 hours",
  1440: "Last 24 hours",
  10080: "Last 7 days",
};

export default function events(page) {
  const toolbar = page.toolbar(
    [
      field("Filter", nameField("filters", { name: "filter", placeholder: "All" })),
      field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
      field("Tag", nameField("tags", { name: "tag", placeholder: "All" })),
      field("From", h("input", { type: "date", name: "from" })),
      field("To", h("input", { type: "date", name: "to" })),
    ],
    { from: ZOOM, to: ZOOM },
  );
  const span = select(SPANS, {
    "aria-label": "Length of the timeline",
    onchange: () => page.change({ span: span.value }),
  });
  const lanes = timeline((scope) => page.change({ ...scope, before: null }, { remember: true }));
  const allLanes = button("Show every channel", () => page.change({ lanes: ALL_LANES }));
  const chart = h(
    "section.panel.stack",
    { hidden: true },
    h("div.spread", null, h("h2", null, "Timeline"), span),
    lanes,
    h("div", null, allLanes),
  );
  const [list, footer] = [h("div.events"), h("div")];
  const download = h("a.button", { download: "" }, icon("download"), "Export CSV");
  const zoomed = h("div");

  async function load(signal) {
    const { filter, channel, tag, before, from, to, since, until } = page.query;
    const day = from || to ? await get("api/day", {}, signal) : {};
    const dates = format.period(from, to, day.day_start);
    const names = { filter, channel, tag };
    const chosen = { ...names, since: since || dates.since, until: until || dates.until };
    const query = { ...chosen, before, limit: PAGE_SIZE };
    const { items, next } = await getPage(page, "api/events", query, signal);
    span.value = page.query.span ?? spanThatHolds(items);
    // Whole slices keep the marks still from one refresh to the next.
    const sliceMs = (span.value * 60e3) / SLICES;
    const end = dates.until ?? new Date(Math.ceil(Date.now() / sliceMs) * sliceMs).toJSON();
    const start = dates.since ?? new Date(new Date(end) - span.value * 60e3).toJSON();
    const period = { ...names, since: start, until: end, slices: SLICES };
    const most = page.query.lanes ?? FIRST_LANES;
    const counts = await get("api/timeline", { ...period, lanes: most }, signal);
    const narrowed = Object.values(chosen).some(Boolean);
    download.href = address("api/exports/events", { ...chosen, zone: format.ZONE });
    download.hidden = chart.hidden = !items.length && !narrowed;
    span.hidden = Boolean(from);
    lanes.show(counts, new Date(start), new Date(end));
    allLanes.hidden = !lacksLanes(counts);
    const widen = () => page.change({ since: null, until: null, before: null });
    const zoom = () =>
      h(
        "div.row",
        null,
        `Only ${format.dateTime(since)} to ${format.dateTime(until)}`,
        button("Show all", widen),
      );
    showList(zoomed, since && until ? [[since, until]] : [], { build: zoom });
    showList(list, items, {
      key: ({ id, filter }) => `${id} ${filter}`,
      build: row,
      update: (element, event) => element.show(event),
    });
    if (items.length) cursorPager(footer, page, next);
    else fill(footer, nothing(narrowed));
  }

  page.keepCurrent(load, ["event", "recording"], 15000, [download, chart, list, footer]);
  return [heading("Events", download), page.problem, toolbar, chart, zoomed, list, footer];
}

function spanThatHolds(items) {
  const minutes = items.length ? (Date.now() - new Date(items.at(-1).start)) / 60e3 : 0;
  const lengths = Object.keys(SPANS);
  return lengths.find((length) => length > minutes) ?? lengths.at(-1);
}

const nothing = (narrowed) =>
  narrowed
    ? empty("events", "No event fits", "Try other dates, or clear the filter and the channel.")
    : empty(
        "events",
        "Nothing caught yet",
        "An event appears here the moment one of your filters airs on one of your channels.",
        h("a.button", { href: link("channels") }, "Go to channels"),
        h("a.button", { href: link("filters") }, "Go to filters"),
      );

/** A row that stays in place while its event grows, and whose `show` brings it up to date. */
function row({ filter }) {
  const thumbnail = h("div.aired");
  const example = h(
    "figure.example",
    null,
    picture(filterPicture(filter), "The example"),
    h("figcaption.muted", null, "Example"),
  );
  const body = h("div.body");
  const element = h("article.card.event", null, thumbnail, example, body);
  element.show = (event) => {
    const { recording_id, recording_offset_s, open, best_s } = event;
    showOne(thumbnail, [recording_id, recording_offset_s, open, best_s], () => aired(event));
    showOne(body, event, () => h("div.stack", null, describe(event)));
  };
  return element;
}

function aired(event) {
  const source = address(`api/events/${event.id}/picture`, { version: event.open && event.end });
  if (!event.recording_id) return picture(source, "What aired");
  return cover(
    `Play ${event.filter} on ${event.channel}`,
    () => watch(event.recording_id, event),
    picture(source, "", h("span.playable", null, icon("play"))),
  );
}

function describe(event) {
  const seconds = format.secondsBetween(event.start, event.end);
  const partial = event.whole === false && !event.open;
  return [
    h("h2", null, event.filter),
    h("p", null, event.channel, event.title && h("span.muted", null, ` · ${event.title}`)),
    h("p.muted", null, `${format.dateTime(event.start)} · ${format.duration(seconds)}`),
    h(
      "p.row",
      null,
      event.open && badge("● On air", "bad"),
      event.whole && !event.open && badge("Whole", "good"),
      partial && badge(`Partial, ${format.percent(event.coverage)}`, "warn"),
      badge(`Score ${format.percent(event.score)}`),
      !event.recording_id && !event.open && badge("No video"),
      event.held && badge(HELD[event.held]),
      event.afterwards && badge("Found afterwards"),
      event.unsettled && badge("Version unsettled", "warn"),
      event.checked === false && !event.open && badge("Not checked"),
      event.differs.length > 0 &&
        button(`Differs in ${event.differs.join(" and ")}`, () => compare(event), {
          kind: "differs",
        }),
      Boolean(event.recording_id) && !event.open && proofButton(event.id),
    ),
    event.resembles.length > 0 && h("p.muted", null, `Resembles ${event.resembles.join(", ")}`),
  ];
}
