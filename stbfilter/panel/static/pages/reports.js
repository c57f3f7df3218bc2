import { address, get } from "../api.js";
import { h, icon, showList } from "../dom.js";
import { count, dayName, duration, isoDate, number, percent, ZONE } from "../format.js";
import { link } from "../page.js";
import { badge, button, empty, field, heading, nameField, select, table, tile } from "../widgets.js";

const FIRST_ROWS = 100;
const MOST_ROWS = 1000;

const dayLabel = (day) => dayName(`${day}T12:00`);
const sum = (values) => values.reduce((total, value) => total + value, 0);

export default function reports(page) {
  page.query.first_day ||= isoDate(6);
  page.query.last_day ||= isoDate();
  const toolbar = page.toolbar([
    field("Filter", nameField("filters", { name: "filter", placeholder: "All" })),
    field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
    field("Tag", nameField("tags", { name: "tag", placeholder: "All" })),
    field("From", h("input", { type: "date", name: "first_day" })),
    field("To", h("input", { type: "date", name: "last_day" })),
    field("Count by", select({ "": "Filter", tag: "Tag" }, { name: "by" })),
  ]);
  const downloads = ["csv", "json"].map((format) =>
    h(
      "a.button",
      { download: "", "data-format": format },
      icon("download"),
      `Export ${format.toUpperCase()}`,
    ),
  );
  const content = h("div.stack");
  let limit = FIRST_ROWS;
  const showMore = () => {
    limit = MOST_ROWS;
    page.change({});
  };

  async function load(signal) {
    const query = { ...page.query, zone: ZONE };
    if (!query.first_day || !query.last_day) throw new Error("Choose both dates.");
    const report = await get("api/report", { ...query, limit }, signal);
    for (const download of downloads) {
      download.href = address("api/exports/report", { ...query, format: download.dataset.format });
    }
    const advice = "The receiver had no channels on these days. Add one, or choose other dates.";
    const more = () =>
      limit < MOST_ROWS ? button("Show more", showMore) : "The export has the rest.";
    const note = `Days begin at ${report.day_start} in ${ZONE}. Nothing is counted while a channel is not watched.`;
    const parts = report.rows.length && [
      [[report.days, report.not_watched], () => h("div.grid.small", null, totals(report))],
      report.days.length > 1 && [[report.days, query], () => chart(report.days, page.query)],
      [report.rows, () => h("section.panel", null, rows(report.rows))],
      report.more && [limit, () => h("div.pager", null, more())],
      ["note", () => h("p.muted", null, note)],
    ];
    const shown = parts || [["none", () => empty("reports", "Nothing to report", advice)]];
    showList(content, shown.filter(Boolean), { build: ([, build]) => build() });
  }

  page.keepCurrent(load, ["event", "channel", "filter"], 15000, [content, ...downloads]);
  return [heading("Reports", downloads), page.problem, toolbar, content];
}

function totals({ days, channel_time_s: channelTime, not_watched: causes }) {
  const figure = (title, value, note) => tile(title, value, h("small", null, note));
  const total = (key) => sum(days.map((day) => day[key]));
  const lost = sum(Object.values(causes));
  const [mainCause] = Object.keys(causes);
  return [
    figure("Whole airings", number(total("whole")), "Pictures count as whole"),
    figure("Partial airings", number(total("partial")), "Only part of the clip aired"),
    figure(
      "Airings that differ",
      number(total("differs")),
      "In picture or sound, from the example",
    ),
    total("on_air") > 0 && figure("On air now", number(total("on_air")), "Counted when they end"),
    figure("Time on air", duration(total("aired_s")), "Of all airings together"),
    figure(
      "Not watched",
      percent(channelTime ? lost / channelTime : 0, 1),
      lost
        ? `${duration(lost)} over all channels; mostly: ${mainCause}`
        : "Every moment was watched",
    ),
  ];
}

function chart(days, query) {
  const most = Math.max(1, ...days.map(({ whole, partial }) => whole + partial));
  const part = (n, kind) => h(`i.${kind}`, { style: { height: `${(100 * n) / most}%` } });
  const column = ({ day, whole, partial }) => {
    const label = `${dayLabel(day)}: ${count(whole, "whole airing")}, ${number(partial)} partial`;
    return h(
      "a",
      {
        title: label,
        "aria-label": label,
        href: link("reports", { ...query, first_day: day, last_day: day }),
      },
      part(partial, "warn"),
      part(whole, "good"),
    );
  };
  return h(
    "section.panel.stack",
    null,
    h(
      "div.spread",
      null,
      h("h2", null, "Airings a day"),
      h("span.row", null, badge("Whole", "good"), badge("Partial", "warn")),
    ),
    h("div.columns", null, days.map(column)),
    h(
      "small.spread",
      null,
      [days[0], days.at(-1)].map(({ day }) => h("span", null, dayLabel(day))),
    ),
  );
}

function rows(report) {
  const notWatched = ({ not_watched_s: seconds, causes }) => {
    if (!seconds) return "None";
    const longestFirst = Object.entries(causes).sort(([, a], [, b]) => b - a);
    const causesText = longestFirst.map(([cause, s]) =>
      longestFirst.length > 1 ? `${cause} for ${duration(s)}` : cause,
    );
    return [badge(duration(seconds), "warn"), " ", h("small", null, causesText.join(", "))];
  };
  const counted = report[0].tag ? "Tag" : "Filter";
  return table(
    ["Day", "Channel", counted, "Whole", "Partial", "Differ", "Time on air", "Not watched"],
    report.map((row) => [
      dayLabel(row.day),
      row.channel ?? h("small", null, "On no channel"),
      row.tag ?? row.filter ?? h("small", null, "No airing seen"),
      number(row.whole),
      number(row.partial),
      number(row.differs),
      [duration(row.aired_s), row.on_air > 0 && [" ", badge("● On air", "bad")]],
      notWatched(row),
    ]),
  );
}
