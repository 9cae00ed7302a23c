import { svg } from "../lib/dom.js";

const RING = "M10 2.75a7.25 7.25 0 1 0 0 14.5a7.25 7.25 0 0 0 0-14.5";

/** Strokes on a grid of 20. */
const PATHS = {
  overview: "M2.5 10h3l2.5-6 4 12 2.5-6h3",
  map: "M2.5 8h4v4h-4zM13.5 3h4v4h-4zM13.5 13h4v4h-4zM6.5 10c4 0 3-5 7-5M6.5 10c4 0 3 5 7 5",
  proxies: "M10 2.5 16.5 6v8L10 17.5 3.5 14V6zM3.5 6 10 9.5 16.5 6M10 9.5v8",
  services: "M10 3l7.5 4L10 11 2.5 7zM2.5 10.5l7.5 4 7.5-4M2.5 14l7.5 4 7.5-4",
  policies: "M10 2.5l6 2.2v5c0 3.8-2.5 6.3-6 7.8-3.5-1.5-6-4-6-7.8v-5zM7.5 10l1.8 1.8 3.2-3.6",
  resources: "M5 2.5h6.5L15.5 6.5v11H5zM11.5 2.5v4h4M7.8 11h5M7.8 14h5",
  changes: `${RING}M10 6v4.2l2.8 1.6`,
  rollouts: "M2.5 16.5h5v-4.5h5V7.5h5V3.5",
  explain: `${RING}M7.8 8a2.2 2.2 0 1 1 3.3 1.9c-.7.4-1.1.8-1.1 1.5M10 13.9v.1`,
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M13 13l4 4",
  good: `${RING}M7 10.2l2.1 2.1L13.2 8`,
  bad: `${RING}M7.6 7.6l4.8 4.8M12.4 7.6l-4.8 4.8`,
  warn: "M10 3l7.5 13.5h-15zM10 8.5v3.5M10 14.2v.1",
  info: `${RING}M10 9.5v4M10 6.7v.1`,
  busy: "M10 2.75a7.25 7.25 0 1 1-7.25 7.25",
  plain: RING,
  plus: "M10 4.5v11M4.5 10h11",
  arrow: "M4 10h12M11.5 5.5 16 10l-4.5 4.5",
  theme: "M16.5 11.8A6.8 6.8 0 0 1 8.2 3.5a6.8 6.8 0 1 0 8.3 8.3z",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `icon ${name}-icon`, viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
