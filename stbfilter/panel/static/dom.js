// Builds elements. Strings always become text nodes, so no name can turn into markup.

/** `h("a.button.primary", {href, onclick}, "text", child)`. Null and false children are left out. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  fill(element, ...children);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name in element && name !== "list") element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/**
 * Shows `items` in `container`, building anew only those that changed, so that a live list
 * keeps its pictures and its focus. `update` refreshes an element that was kept.
 */
export function showList(container, items, { key = JSON.stringify, build, update }) {
  const old = new Map([...container.children].map((child) => [child.itemKey ?? child, child]));
  const elements = items.map((item) => {
    const element = old.get(key(item)) ?? Object.assign(build(item), { itemKey: key(item) });
    old.delete(element.itemKey);
    update?.(element, item);
    return element;
  });
  for (const element of old.values()) element.remove();
  elements.forEach((element, index) => {
    const present = container.children[index];
    if (present !== element) container.insertBefore(element, present ?? null);
  });
}

/** Shows one element in `container`, and builds it anew only when `state` changes. */
export function showOne(container, state, build) {
  showList(container, [state], { build });
}

const ICONS = {
  channels: "M4 6h16v12H4zM9 21h6M9 2l3 4 3-4",
  filters: "M4 5h16l-6 8v7l-4-2v-5z",
  discover: "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0M15 15l6 6",
  events: "M13 3 5 14h6l-1 7 8-11h-6z",
  recordings: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  reports: "M5 20v-8M12 20V4M19 20V9",
  bookings: "M5 3h14v18H5zM8 12l3 3 5-6",
  link: "M10 7H8a5 5 0 0 0 0 10h2M14 7h2a5 5 0 0 1 0 10h-2M8 12h8",
  system: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  add: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  upload: "M12 16V4M7 9l5-5 5 5M4 20h16",
  download: "M12 4v12M7 11l5 5 5-5M4 20h16",
  play: "M8 5v14l11-7z",
  pin: "M8 3h8l-1 7 3 4H6l3-4zM12 14v7",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  edit: "M4 20l1-5L16 4l4 4L9 19z",
  picture: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5",
  warning: "M12 4 2 20h20zM12 10v4M12 17v.1",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  leave: "M10 4H4v16h6M9 12h12M17 8l4 4-4 4",
};

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}
