// Building pages. Every string becomes a text node, so a user's text is never read as markup.

const NOTICE_MS = 6000;

/** `el("a.card", {href}, "text", child)`. Lists of children are flattened; empty ones are skipped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const { style, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  element.className = classes.join(" ");
  Object.assign(element, properties);
  Object.assign(element.style, style);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

let noticeTimer;

export function notify(message, kind = "") {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: message, className: kind, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), NOTICE_MS);
}
