import { send } from "../api.js";
import { confirm, form, openDialog } from "../dialogs.js";
import { fill, h, showList } from "../dom.js";
import { count, dateTime, duration, number } from "../format.js";
import { player } from "../player.js";
import {
  badge,
  button,
  cover,
  empty,
  facts,
  field,
  getPage,
  heading,
  nameField,
  pager,
  picture,
  toast,
} from "../widgets.js";

const PAGE_SIZE = 24;
const NAMED_CHANNELS = 3;

export default function discover(page) {
  const toolbar = page.toolbar([
    field("Channel", nameField("channels", { name: "channel", placeholder: "All" })),
  ]);
  const [grid, footer] = [h("div.grid.small"), h("div")];
  const reload = () => page.change({});

  async function load(signal) {
    const query = { ...page.query, limit: PAGE_SIZE };
    const { items, total, discovering } = await getPage(page, "api/repeats", query, signal);
    showList(grid, items, { build: (repeat) => card(repeat, reload) });
    if (items.length) pager(footer, page, total, PAGE_SIZE);
    else fill(footer, empty("discover", ...nothing(discovering, page.query.channel)));
  }

  page.keepCurrent(load, ["filter"], 10000, [grid, footer]);
  return [heading("Discover"), page.problem, toolbar, grid, footer];
}

function nothing(discovering, channel) {
  if (channel) return ["No repeat on this channel", "Try all channels."];
  return discovering
    ? [
        "No repeats yet",
        "Adverts, trailers and titles that no filter knows appear here, a few minutes after they air for the second time.",
      ]
    : ["The history is off", "Repeats are found in the history. Turn it on in the config file."];
}

const pathOf = (repeat) => `api/repeats/${repeat.id}`;

function channelsOf({ channels }, most = Infinity) {
  const all = Object.entries(channels).sort(([, a], [, b]) => b - a);
  const named = all.slice(0, most).map(([name, times]) => `${name} (${number(times)})`);
  const more = all.length - named.length;
  return named.join(", ") + (more ? ` and ${number(more)} more` : "");
}

function card(repeat, reload) {
  const length = badge(duration(repeat.length_s));
  const open = () => nameIt(repeat, reload);
  const top = repeat.has_preview
    ? cover(`Play repeat ${repeat.id}`, open, picture(`${pathOf(repeat)}/picture`), length)
    : h("div.covered", null, picture(null), h("span.row", null, length));
  return h(
    "article.card",
    null,
    top,
    h(
      "div.body",
      null,
      h("h2", null, count(repeat.airings, "airing")),
      h("p", { title: channelsOf(repeat) }, channelsOf(repeat, NAMED_CHANNELS)),
      h("p.muted", null, `First ${dateTime(repeat.first)}`),
      h("p.muted", null, `Last ${dateTime(repeat.last)}`),
      !repeat.has_preview && h("p.muted", null, "No preview until it airs again."),
      h(
        "div.foot.row",
        null,
        repeat.has_preview && button("Name it", open),
        button("Hide", () => hide(repeat, reload)),
      ),
    ),
  );
}

function nameIt(repeat, reload) {
  openDialog(`Repeat ${repeat.id}`, (dialog) => {
    const screen = player(`${pathOf(repeat)}/picture`, dialog.signal);
    screen.play(pathOf(repeat), 0);
    const submit = async (fields) => {
      const { name } = await send("POST", `${pathOf(repeat)}/filter`, { name: fields.name.value });
      dialog.close();
      toast(`Saved the filter ${name}. Its past airings will appear under Events.`);
      reload();
    };
    const input = { name: "name", required: true, maxLength: 200, autofocus: true };
    return form(
      { label: "Make a filter", submit },
      screen,
      facts([["Aired on", channelsOf(repeat)]]),
      field("Name", h("input", input)),
    );
  });
}

function hide(repeat, reload) {
  confirm("Hide this repeat?", "It will never be listed again.", "Hide", async () => {
    await send("DELETE", pathOf(repeat));
    reload();
  });
}
