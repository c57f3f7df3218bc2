import { address, send } from "../api.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { duration, number, sentence, ZONE } from "../format.js";
import { proofButton } from "../proof.js";
import {
  badge,
  button,
  chooseFiles,
  empty,
  field,
  heading,
  pager,
  select,
  table,
  tile,
} from "../widgets.js";

const PAGE_SIZE = 100;
const VERDICTS = {
  aired: ["good", "Whole and on time"],
  cut: ["warn", "Only a part aired"],
  differs: ["warn", "In picture or sound"],
  moved: ["warn", "At another time that day"],
  missed: ["bad", "Watched, and not seen"],
  "not watched": ["plain", "Or still to come"],
  extra: ["plain", "Aired with no booking"],
};
const TOLERANCES = { 60: "1 minute", 300: "5 minutes", 900: "15 minutes", 3600: "1 hour" };
const ORDERS = { "": "Automatic", dmy: "Day first", mdy: "Month first", ymd: "Year first" };
const NIGHTS = { "": "Automatic", broadcast: "Broadcast day", calendar: "Calendar day" };
const COLUMNS = ["date", "time", "channel", "spot"];

/** The sheet outlasts a look at another page. */
let sheet = null;

export default function bookings(page) {
  page.query.tolerance_s ||= "300";
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => [zone, zone]);
  const verdicts = Object.keys(VERDICTS).map((verdict) => [verdict, sentence(verdict)]);
  const toolbar = page.toolbar([
    field("Show", select({ "": "All", ...Object.fromEntries(verdicts) }, { name: "verdict" })),
    field("Tolerance", select(TOLERANCES, { name: "tolerance_s" })),
    field("Time zone", select({ "": ZONE, ...Object.fromEntries(zones) }, { name: "zone" })),
    field("Date order", select(ORDERS, { name: "date_order" })),
    field("Night dates", select(NIGHTS, { name: "night_dates" })),
    ...COLUMNS.map((name) =>
      field(
        `${sentence(name)} column`,
        h("input", { name: `${name}_column`, placeholder: "Automatic" }),
      ),
    ),
  ]);
  const [content, footer] = [h("div.stack"), h("div")];
  let last = {};
  const asked = (path) => {
    const { verdict, offset, before, ...query } = page.query;
    return address(path, { ...query, zone: query.zone || ZONE });
  };
  const choose = async () => {
    const [file] = await chooseFiles({ accept: ".csv,.tsv,.txt,.xlsx" });
    if (!file) return;
    // A copy, as a browser refuses to read a file again once it has been edited.
    sheet = new File([await file.arrayBuffer()], file.name);
    fill(content);
    page.change({ offset: null });
  };
  const save = () =>
    download("reconciled.csv", asked("api/exports/reconcile"), { method: "POST", body: sheet });
  const exporter = button("Export CSV", save, { symbol: "download" });

  async function load(signal) {
    exporter.hidden = !sheet;
    const advice = "Choose a CSV or XLSX sheet with a date, time, channel and spot in each row.";
    if (!sheet) return fill(content, empty("bookings", "Did it air as booked?", advice));
    const path = asked("api/reconcile");
    const isKnown = last.path === path && last.sheet === sheet;
    const answer = isKnown ? last.answer : await send("POST", path, sheet, signal);
    last = { path, sheet, answer };
    const items = answer.items.filter(({ verdict }) => verdict === (page.query.verdict || verdict));
    const offset = Number(page.query.offset ?? 0);
    fill(
      content,
      h("div.grid.small", null, Object.entries(answer.counts).map(total)),
      h("section.panel", null, rows(items.slice(offset, offset + PAGE_SIZE), answer.time_zone)),
      h("p.muted", null, `${sheet.name}, with times in ${answer.time_zone}.`),
    );
    pager(footer, page, items.length, PAGE_SIZE);
  }

  page.keepCurrent(load, [], undefined, [content, footer, exporter]);
  const upload = button("Choose a sheet", choose, { kind: "primary", symbol: "upload" });
  return [heading("Bookings", exporter, upload), page.problem, toolbar, content, footer];
}

const total = ([verdict, n]) =>
  tile(sentence(verdict), number(n), h("small", null, VERDICTS[verdict][1]));

function rows(items, timeZone) {
  const format = new Intl.DateTimeFormat(undefined, {
    dateStyle: "medium",
    timeStyle: "medium",
    timeZone,
  });
  const when = (moment) => moment && format.format(new Date(moment));
  const late = (s) => Math.abs(s) >= 1 && ` ${duration(Math.abs(s))} ${s > 0 ? "late" : "early"}`;
  const aired = (item) => h("span", null, when(item.start), h("small", null, late(item.offset_s)));
  return table(
    ["Booked", "Channel", "Spot", "Row", "Verdict", "Details"],
    items.map((item) => [
      when(item.booked),
      item.channel,
      item.spot,
      item.row,
      badge(sentence(item.verdict), VERDICTS[item.verdict][0]),
      [
        item.event !== null && h("div.row", null, aired(item), proofButton(item.event)),
        h("small", null, item.note),
      ],
    ]),
  );
}
