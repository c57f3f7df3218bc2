import { address, get, named } from "../api.js";
import { fill, h, icon, showList } from "../dom.js";
import * as format from "../format.js";
import { link } from "../page.js";
import { watch } from "../viewer.js";
import {
  badge,
  button,
  cover,
  cursorPager,
  empty,
  field,
  heading,
  nameField,
  picture,
  select,
} from "../widgets.js";

const PAGE_SIZE = 30;
const SLICES = 60;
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
    field("Filter", nameField("filters", { name: "filter", placeholder: "All" })),
    field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
    field("From", h("input", { type: "date", name: "from" })),
    field("To", h("input", { type: "date", name: "to" })),
  );
  const span = select(SPANS, {
    "aria-label": "Length of the timeline",
    onchange: () => page.change({ span: span.value }),
  });
  const lanes = h("div.lanes");
  const chart = h(
    "section.panel.stack",
    { hidden: true },
    h("div.spread", null, h("h2", null, "Timeline"), span),
    lanes,
  );
  const [list, footer] = [h("div.events"), h("div")];
  const download = h("a.button", { download: "" }, icon("download"), "Export CSV");
  const zoomed = h("div.row");

  async function load() {
    const { filter, channel, before, from, to, since, until } = page.query;
    const dates = format.period(from, to);
    const chosen = { filter, channel, since: since || dates.since, until: until || dates.until };
    const query = { ...chosen, before, limit: PAGE_SIZE };
    const { items, next } = await get("api/events", query, page.signal);
    span.value = page.query.span ?? spanThatHolds(items);
    // Whole slices keep the marks still from one refresh to the next.
    const sliceMs = (span.value * 60e3) / SLICES;
    const end = dates.until ?? new Date(Math.ceil(Date.now() / sliceMs) * sliceMs).toJSON();
    const start = dates.since ?? new Date(new Date(end) - span.value * 60e3).toJSON();
    const period = { filter, channel, since: start, until: end, slices: SLICES };
    const timeline = await get("api/timeline", period, page.signal);
    const narrowed = Object.values(chosen).some(Boolean);
    download.href = address("api/exports/events", { ...chosen, zone: format.ZONE });
    download.hidden = chart.hidden = !items.length && !narrowed;
    span.hidden = Boolean(from);
    fill(lanes, drawLanes(timeline, new Date(start), new Date(end), page));
    const widen = () => page.change({ since: null, until: null, before: null });
    fill(
      zoomed,
      since && [
        `Only ${format.dateTime(since)} to ${format.time(until)}`,
        button("Show all", widen),
      ],
    );
    showList(list, items, {
      key: ({ id }) => id,
      build: row,
      update: (element, event) => element.show(event),
    });
    if (items.length) cursorPager(footer, page, next);
    else fill(footer, nothing(narrowed));
  }

  page.keepCurrent(load, ["event", "recording"], 15000);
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

function drawLanes({ lanes, counts: all }, start, end, page) {
  if (!lanes.length) return h("p.muted", null, "No events in this time.");
  const at = (slice) => new Date(+start + ((end - start) * slice) / SLICES);
  const label = end - start > 2 * 86400e3 ? format.dayName : format.minute;
  const most = Math.max(...all);
  const mark = (n, slice) => {
    if (!n) return h("i");
    const [since, until] = [at(slice).toJSON(), at(slice + 1).toJSON()];
    return h("i.mark", {
      title: `${format.count(n, "event")} from ${format.dateTime(since)}`,
      style: { opacity: 0.45 + (0.55 * n) / most },
      onclick: () => page.change({ since, until, before: null }),
    });
  };
  const lane = ({ channel, counts }) => [
    h("span.clipped", { title: channel }, channel),
    h(
      "div.lane",
      {
        role: "img",
        "aria-label": format.count(
          counts.reduce((sum, n) => sum + n),
          "event",
        ),
      },
      counts.map(mark),
    ),
  ];
  return [
    lanes.length > 1 && lane({ channel: "All", counts: all }),
    lanes.map(lane),
    h("span"),
    h(
      "small.spread",
      null,
      [0, 0.5, 1].map((share) => h("span", null, label(at(share * SLICES)))),
    ),
  ];
}

/** A row that stays in place while its event grows, and whose `show` brings it up to date. */
function row({ filter }) {
  const thumbnail = h("div.aired");
  const example = h(
    "figure.example",
    null,
    picture(named("filter-pictures", filter), "The example"),
    h("figcaption.muted", null, "Example"),
  );
  const body = h("div.body");
  const element = h("article.card.event", null, thumbnail, example, body);
  let shown = {};
  element.show = (event) => {
    const changed = event.recording_id !== shown.recording_id || event.open !== shown.open;
    if (changed) fill(thumbnail, aired(event));
    if (JSON.stringify(event) !== JSON.stringify(shown)) fill(body, describe(event));
    shown = event;
  };
  return element;
}

function aired(event) {
  const source = `api/events/${event.id}/picture`;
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
    h("h2.clipped", { title: event.filter }, event.filter),
    h("p.clipped", null, event.channel, event.title && h("span.muted", null, ` · ${event.title}`)),
    h("p.muted", null, `${format.dateTime(event.start)} · ${format.duration(seconds)}`),
    h(
      "p.row",
      null,
      event.open && badge("● On air", "bad"),
      event.whole && !event.open && badge("Whole", "good"),
      partial && badge(`Partial, ${format.percent(event.coverage)}`, "warn"),
      badge(`Score ${format.percent(event.score)}`),
      !event.recording_id && !event.open && badge("No video"),
    ),
  ];
}
