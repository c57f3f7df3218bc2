import { address, get, named, send } from "../api.js";
import { confirmDelete, openDialog } from "../dialogs.js";
import { fill, h, showList, showOne } from "../dom.js";
import { editChannel, importPlaylist } from "../forms/channel.js";
import { takeFromChannel } from "../forms/filter.js";
import { count, dateTime, minute, number, percent, sentence } from "../format.js";
import { link } from "../page.js";
import {
  badge,
  button,
  cover,
  empty,
  facts,
  field,
  heading,
  pager,
  picture,
  select,
} from "../widgets.js";

const PAGE_SIZE = 24;
const STRIP_HOURS = 24;
const SNAPSHOT_MS = 15000;
const TONES = {
  watching: "good",
  "analysing locally": "good",
  starting: "plain",
  disabled: "plain",
  overloaded: "warn",
};

export default function channels(page) {
  const refresh = () => page.change({});
  const actions = () => [
    button("Import M3U", () => importPlaylist(refresh), { symbol: "upload" }),
    button("Add channel", () => editChannel(null, refresh), { kind: "primary", symbol: "add" }),
  ];
  const toolbar = page.toolbar(
    field("Search", h("input", { type: "search", name: "search" })),
    field(
      "Show",
      select({ "": "All channels", true: "Only those in trouble" }, { name: "troubled" }),
    ),
  );
  const [summary, grid, footer] = [h("p.muted"), h("div.grid"), h("div")];
  toolbar.hidden = true;

  async function load() {
    const query = { ...page.query, limit: PAGE_SIZE, strip_hours: STRIP_HOURS };
    const { items, total, states } = await get("api/channels", query, page.signal);
    const all = Object.values(states).reduce((sum, n) => sum + n, 0);
    toolbar.hidden = all < 7 && !page.query.search && !page.query.troubled;
    summary.textContent = Object.entries(states)
      .map(([state, n]) => `${number(n)} ${state}`)
      .join(" · ");
    showList(grid, items, {
      key: (channel) => channel.name,
      build: ({ name }) => card(name, refresh),
      update: (element, channel) => element.show(channel),
    });
    const advice = "Add a multicast or HTTP stream by its address, or pick some from a playlist.";
    if (!all)
      showOne(footer, "none", () => empty("channels", "No channels yet", advice, actions()));
    else if (!total) fill(footer, empty("channels", "No channel fits", "Try a wider search."));
    else pager(footer, page, total, PAGE_SIZE);
  }

  page.keepCurrent(load, ["channel"], 2000);
  return [heading("Channels", actions()), page.problem, toolbar, summary, grid, footer];
}

const stateBadge = ({ state }) => badge(sentence(state), TONES[state] ?? "bad");
const snapshot = ({ name }) => address(named("snapshots", name), { at: Date.now() });
const errorCount = ({ errors }) => Object.values(errors).reduce((sum, n) => sum + n, 0);
const bitRate = (channel) => `${number(channel.bit_rate_bps / 1e6, 1)} Mbit/s`;

/** A card that stays in place, and whose `show` brings it up to date. */
function card(name, refresh) {
  let channel;
  let shotAt = 0;
  const [screen, badges, body] = [h("span"), h("span.row"), h("div.body")];
  const top = cover(`Details of ${name}`, () => showDetails(channel, refresh), screen, badges);
  const element = h("article.card", null, top, body);
  element.show = (latest) => {
    channel = latest;
    fill(badges, stateBadge(channel), channel.recording && badge("● Recording", "bad"));
    const image = screen.querySelector("img.loaded");
    if (!channel.has_picture) {
      fill(screen, picture());
      shotAt = 0;
    } else if (Date.now() - shotAt > SNAPSHOT_MS && (!image || isInView(element))) {
      if (image) image.src = snapshot(channel);
      else fill(screen, picture(snapshot(channel)));
      shotAt = Date.now();
    }
    fill(body, describe(channel));
  };
  return element;
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < window.innerHeight;
}

function describe(channel) {
  const errors = errorCount(channel);
  return [
    h("h2.clipped", { title: channel.name }, channel.name),
    h("p.muted.clipped", null, channel.programme_title ?? channel.service ?? channel.url),
    trouble(channel),
    strip(channel.strip),
    h(
      "p.spread.muted",
      null,
      h("span", null, bitRate(channel)),
      errors ? badge(count(errors, "error"), "warn") : "No errors",
    ),
  ];
}

const trouble = ({ cause, remedy }) =>
  cause && h("p.trouble", null, sentence(cause), h("small", null, sentence(remedy)));

function strip(slices) {
  const watched = slices.reduce((sum, slice) => sum + slice.watched, 0) / slices.length;
  const label = `Watched for ${percent(watched)} of the last ${STRIP_HOURS} hours`;
  return h(
    "div.strip.good",
    { role: "img", "aria-label": label },
    slices.map(({ start, watched: share, cause }) =>
      h(
        "i",
        { title: `${minute(start)}: ${percent(share)} watched${cause ? `; ${cause}` : ""}` },
        h("i", { style: { height: `${share ? Math.max(20, 100 * share) : 0}%` } }),
      ),
    ),
    h("small", null, `${STRIP_HOURS} h`),
  );
}

function showDetails(channel, refresh) {
  const shot = h("div.rounded");
  const shoot = () => fill(shot, picture(snapshot(channel), `${channel.name}, now`));
  if (channel.has_picture) shoot();
  const damage = Object.entries(channel.errors).filter(([, n]) => n);
  openDialog(channel.name, (dialog) => {
    const instead = (action) => () => (dialog.close(), action());
    const remove = () =>
      confirmDelete(`Delete ${channel.name}?`, "Its events and recordings stay.", async () => {
        await send("DELETE", named("channels", channel.name));
        refresh();
      });
    return h(
      "div.stack",
      null,
      shot,
      channel.has_picture &&
        h(
          "div.row",
          null,
          button("New snapshot", shoot, { symbol: "picture" }),
          button(
            "Make a filter",
            instead(() => takeFromChannel(channel.name)),
            { symbol: "filters" },
          ),
        ),
      trouble(channel),
      facts([
        ["State", [stateBadge(channel), ` since ${dateTime(channel.since)}`]],
        ["Address", channel.url],
        ["Interface", channel.joined_on ?? channel.interface],
        ["Programme number", channel.program],
        ["Service", channel.service],
        ["On now", channel.programme_title],
        ["Bit rate", bitRate(channel)],
        ...damage.map(([kind, n]) => [sentence(kind.replaceAll("_", " ")), number(n)]),
      ]),
      h(
        "div.row",
        null,
        h("a.button", { href: link("events", { channel: channel.name }) }, "Events"),
        channel.origin === "panel"
          ? [
              button(
                "Edit",
                instead(() => editChannel(channel, refresh)),
                { symbol: "edit" },
              ),
              button("Delete", instead(remove), { symbol: "remove" }),
            ]
          : h("small", null, "To change this channel, edit the config file."),
      ),
    );
  });
}
