import { address, get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count, dayName, duration, isoDate, number, percent, ZONE } from "../format.js";
import { badge, button, empty, field, heading, nameField, table } from "../widgets.js";

const FIRST_ROWS = 100;
const MOST_ROWS = 1000;

const dayLabel = (day) => dayName(`${day}T12:00`);
const sum = (values) => values.reduce((total, value) => total + value, 0);

export default function reports(page) {
  page.query.first_day ||= isoDate(6);
  page.query.last_day ||= isoDate();
  const toolbar = page.toolbar(
    field("Filter", nameField("filters", { name: "filter", placeholder: "All" })),
    field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
    field("From", h("input", { type: "date", name: "first_day" })),
    field("To", h("input", { type: "date", name: "last_day" })),
  );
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

  async function load() {
    const query = { ...page.query, zone: ZONE };
    if (!query.first_day || !query.last_day) throw new Error("Choose both dates.");
    const report = await get("api/report", { ...query, limit }, page.signal);
    for (const link of downloads) {
      link.href = address("api/exports/report", { ...query, format: link.dataset.format });
    }
    const advice = "The receiver had no channels on these days. Add one, or choose other dates.";
    if (!report.rows.length) return fill(content, empty("reports", "Nothing to report", advice));
    const more = limit < MOST_ROWS ? button("Show more", showMore) : "The export has the rest.";
    fill(
      content,
      h("div.grid.small", null, totals(report)),
      report.days.length > 1 && chart(report.days),
      h("section.panel", null, rows(report.rows)),
      report.more && h("div.pager", null, more),
      h(
        "p.muted",
        null,
        `Days begin at midnight in ${ZONE}. Nothing is counted while a channel is not watched.`,
      ),
    );
  }

  page.keepCurrent(load, []);
  return [heading("Reports", downloads), page.problem, toolbar, content];
}

function totals({ days, channel_time_s: channelTime, not_watched: causes }) {
  const tile = (title, value, note) =>
    h(
      "section.panel.tile",
      null,
      h("h2.muted", null, title),
      h("strong", null, value),
      h("small", null, note),
    );
  const total = (key) => sum(days.map((day) => day[key]));
  const lost = sum(Object.values(causes));
  const [mainCause] = Object.keys(causes);
  return [
    tile("Whole airings", number(total("whole")), "Pictures count as whole"),
    tile("Partial airings", number(total("partial")), "Only part of the clip aired"),
    tile("Time on air", duration(total("aired_s")), "Of all airings together"),
    tile(
      "Not watched",
      percent(channelTime ? lost / channelTime : 0, 1),
      lost
        ? `${duration(lost)} over all channels; mostly: ${mainCause}`
        : "Every moment was watched",
    ),
  ];
}

function chart(days) {
  const most = Math.max(1, ...days.map(({ whole, partial }) => whole + partial));
  const part = (n, kind) => h(`i.${kind}`, { style: { height: `${(100 * n) / most}%` } });
  const column = ({ day, whole, partial }) => {
    const label = `${dayLabel(day)}: ${count(whole, "whole airing")}, ${number(partial)} partial`;
    return h(
      "div",
      { title: label, role: "img", "aria-label": label },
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
  const notWatched = ({ not_watched_s: seconds, causes }) =>
    seconds
      ? [badge(duration(seconds), "warn"), " ", h("small", null, Object.keys(causes).join(", "))]
      : "None";
  return table(
    ["Day", "Channel", "Filter", "Whole", "Partial", "On air", "Not watched"],
    report.map((row) => [
      dayLabel(row.day),
      row.channel,
      row.filter ?? h("small", null, "Nothing aired"),
      number(row.whole),
      number(row.partial),
      duration(row.aired_s),
      notWatched(row),
    ]),
  );
}
