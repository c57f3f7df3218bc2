import { address, get, named } from "../api.js";
import { openDialog } from "../dialogs.js";
import { fill, h, showList, showOne } from "../dom.js";
import { deleteChannel, editChannel } from "../forms/channel.js";
import { importPlaylist } from "../forms/playlist.js";
import { takeFromChannel } from "../forms/take.js";
import {
  count,
  dateTime,
  duration,
  minute,
  number,
  percent,
  secondsBetween,
  sentence,
} from "../format.js";
import { link } from "../page.js";
import {
  badge,
  button,
  cover,
  empty,
  facts,
  field,
  getPage,
  heading,
  pager,
  picture,
  select,
} from "../widgets.js";

const PAGE_SIZE = 24;
const STRIP_HOURS = 24;
const REFRESH_MS = 2000;
const SNAPSHOT_MS = 15000;
const TONES = {
  watching: "good",
  "analysing locally": "good",
  skimming: "good",
  starting: "plain",
  disabled: "plain",
  overloaded: "warn",
};

export default function channels(page) {
  const actions = () => [
    button("Import M3U", importPlaylist, { symbol: "upload" }),
    button("Add channel", () => editChannel(), { kind: "primary", symbol: "add" }),
  ];
  const toolbar = page.toolbar([
    field("Search", h("input", { type: "search", name: "search" })),
    field(
      "Show",
      select({ "": "All channels", true: "Only those in trouble" }, { name: "troubled" }),
    ),
  ]);
  const [summary, grid, footer] = [h("p.muted"), h("div.grid"), h("div")];
  toolbar.hidden = true;

  async function load(signal) {
    const query = { ...page.query, limit: PAGE_SIZE, strip_hours: STRIP_HOURS };
    const { items, total, states } = await getPage(page, "api/channels", query, signal);
    const all = Object.values(states).reduce((sum, n) => sum + n, 0);
    toolbar.hidden = all < 7 && !page.query.search && !page.query.troubled;
    const counts = Object.entries(states).map(([state, n]) => `${number(n)} ${state}`);
    fill(summary, all > 0 && [lastSeen(), counts.join(" · ")]);
    showList(grid, items, {
      key: (channel) => channel.name,
      build: ({ name }) => card(name),
      update: (element, channel) => element.show(channel),
    });
    const advice = "Add a multicast or HTTP stream by its address, or pick some from a playlist.";
    if (!all)
      showOne(footer, "none", () => empty("channels", "No channels yet", advice, actions()));
    else if (!total) fill(footer, empty("channels", "No channel fits", "Try a wider search."));
    else pager(footer, page, total, PAGE_SIZE);
  }

  page.keepCurrent(load, ["channel"], REFRESH_MS, [grid, footer]);
  return [heading("Channels", actions()), page.problem, toolbar, summary, grid, footer];
}

const lastSeen = () => h("span.when-stale", null, "Last seen: ");
const stateBadge = ({ state }) => badge([lastSeen(), sentence(state)], TONES[state] ?? "bad");
const faultBadges = ({ faults }) =>
  faults.map((fault) => badge(fault === "filter" ? "Alarm filter" : sentence(fault), "bad"));
const snapshot = ({ name }) => address(named("snapshots", name), { at: Date.now() });
const errorCount = ({ errors }) => Object.values(errors).reduce((sum, n) => sum + n, 0);
const bitRate = (channel) => `${number(channel.bit_rate_bps / 1e6, 1)} Mbit/s`;

/** A card that stays in place, and whose `show` brings it up to date. */
function card(name) {
  let shotAt = 0;
  const [screen, badges, body] = [h("span"), h("span.row"), h("div.body")];
  const top = cover(`Details of ${name}`, () => showDetails(name), screen, badges);
  const element = h("article.card", null, top, body);
  element.show = (channel) => {
    fill(
      badges,
      stateBadge(channel),
      faultBadges(channel),
      channel.radio && badge("Radio"),
      channel.recording && badge("● Recording", "bad"),
    );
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
    h("h2", null, channel.name),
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

/** However short a gap is, its slice is marked. */
function strip(slices) {
  const watched = slices.reduce((sum, slice) => sum + slice.watched, 0) / slices.length;
  const lost = slices.reduce((sum, slice) => sum + slice.lost_s, 0);
  const label =
    `Watched for ${percent(watched)} of the last ${STRIP_HOURS} hours` +
    (lost ? `; ${duration(lost)} lost` : "");
  const piece = ({ start, watched: share, lost_s: lostS, cause }) => {
    const gap = lostS ? `; ${duration(lostS)} lost, ${cause}` : "";
    return h(
      lostS ? "i.gap" : "i",
      { title: `${minute(start)}: ${percent(share)} watched${gap}` },
      h("i", { style: { height: `${share ? Math.max(20, 100 * share) : 0}%` } }),
    );
  };
  return h(
    "div.strip.good",
    { role: "img", "aria-label": label },
    slices.map(piece),
    h("small", null, `${STRIP_HOURS} h`),
  );
}

function showDetails(name) {
  let channel;
  const [shot, state, gaps, actions] = [h("div"), h("div.stack"), h("div"), h("div")];
  const dialog = openDialog(name, () => h("div.stack", null, shot, state, gaps, actions));
  const instead = (action) => () => (dialog.close(), action());
  const screen = () => {
    const place = h("div.rounded");
    const shoot = () => fill(place, picture(snapshot(channel), `${name}, now`));
    const makeFilter = instead(() => takeFromChannel(name, channel.radio));
    const buttons = [
      button("New snapshot", shoot, { symbol: "picture" }),
      button("Make a filter", makeFilter, { symbol: "filters" }),
    ];
    return h("div.stack", null, channel.has_picture && [shoot(), h("div.row", null, buttons)]);
  };
  const edit = instead(() => editChannel(channel));
  const remove = instead(() => deleteChannel(name));
  const footer = () =>
    h(
      "div.row",
      null,
      h("a.button", { href: link("events", { channel: name }) }, "Events"),
      channel.origin === "panel"
        ? [button("Edit", edit, { symbol: "edit" }), button("Delete", remove, { symbol: "remove" })]
        : h("small", null, "To change this channel, edit the config file."),
    );
  const load = async (signal) => {
    channel = await get(named("channels", name), {}, signal);
    const lost = await get(named("gaps", name), { hours: STRIP_HOURS }, signal);
    showOne(shot, channel.has_picture, screen);
    fill(state, trouble(channel), details(channel));
    showOne(gaps, "gaps", gapList);
    gaps.firstChild.show(lost);
    showOne(actions, channel.origin, footer);
  };
  dialog.keepCurrent(load, ["channel"], REFRESH_MS);
}

function details(channel) {
  const damage = Object.entries(channel.errors).filter(([, n]) => n);
  return facts([
    ["State", [stateBadge(channel), ` since ${dateTime(channel.since)}`]],
    ["Faults", channel.faults.length ? faultBadges(channel) : null],
    ["Address", channel.url],
    ["Interface", channel.joined_on ?? channel.interface],
    ["Programme number", channel.program],
    ["Language", channel.language],
    ["Service", channel.service],
    ["On now", channel.programme_title],
    ["Bit rate", bitRate(channel)],
    ...damage.map(([kind, n]) => [sentence(kind.replaceAll("_", " ")), number(n)]),
  ]);
}

function gapList() {
  const [title, list] = [h("h3"), h("div.choices", { tabIndex: 0 })];
  const element = h("section.stack", null, title, list);
  const row = ({ start, end, cause }) =>
    h("p", null, `${dateTime(start)}, for ${duration(secondsBetween(start, end))}: ${cause}`);
  element.show = ({ items, total }) => {
    const newest = total > items.length ? `; the newest ${number(items.length)} are shown` : "";
    title.textContent = `${count(total, "gap")} in the last ${STRIP_HOURS} hours${newest}`;
    list.hidden = !total;
    showList(list, items, { build: row });
  };
  return element;
}
