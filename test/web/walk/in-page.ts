// These functions run in the page, so each must stand alone.

/** Logs what must never be shown as soon as it appears, since the next step might take it away again. */
export function watchForErrors() {
  new MutationObserver(() => {
    const shown = [...document.querySelectorAll(".page-error")].find((each) => each.checkVisibility());
    if (shown) console.error(`WALK: an error boundary appeared: ${shown.textContent}`);
  }).observe(document, { childList: true, subtree: true, attributeFilter: ["style"] });
}

/** Every control that can be used now, and what is wrong with the page. The elements are kept in `window.controls`. */
export async function survey() {
  // A click changes the address at once, and the page follows a task or two later.
  for (const next of [requestAnimationFrame, setTimeout, requestAnimationFrame])
    await new Promise((resolve) => next(resolve));
  const selector =
    "a[href], button, input, select, textarea, summary, [role=button], [role=tab], [tabindex='0']";
  const within = document.querySelector("dialog:modal") ?? document;
  window.controls = [...within.querySelectorAll(selector)].filter(
    (each) =>
      each.checkVisibility({ visibilityProperty: true }) && !each.matches(":disabled, [aria-disabled=true]"),
  );
  const controls = window.controls.map((each) => {
    const name = each.ariaLabel || each.labels?.[0]?.textContent || each.placeholder || each.textContent;
    return {
      type: each.localName === "input" ? each.type : each.localName,
      name: name.trim().replace(/\s+/g, " ").slice(0, 50),
      href:
        typeof each.href === "string" ? each.href : each.href && new URL(each.href.baseVal, location).href,
      options: each.options?.length,
    };
  });
  // biome-ignore lint/performance/useDomNodeTextContent: only what is shown counts
  const text = document.querySelector("#root main")?.innerText ?? "";
  return {
    controls,
    url: location.href,
    isLoading: /^Loading…$/m.test(text),
    isBlank: !text.trim(),
    leak: /.{0,40}(\bundefined\b|\bNaN\b|\[object Object\]|Invalid Date).{0,40}/.exec(text)?.[0],
  };
}

/** Brings a control into view, and gives a point at which the mouse reaches it, if there is one. */
export function pointAt(index) {
  const control = window.controls[index];
  control.scrollIntoView({ block: "center", inline: "center" });
  const box = control.getClientRects()[0];
  const point = box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  return point && control.contains(document.elementFromPoint(point.x, point.y)) ? point : undefined;
}

/** Selects all of a field's text, or a stretch that begins at this fraction of it. */
export function selectIn([index, fraction]) {
  const field = window.controls[index];
  field.focus();
  const start = Math.floor(field.value.length * fraction);
  if (fraction === undefined || field.selectionStart === null) field.select();
  else field.setSelectionRange(start, start + 3);
}

export function dropOn([index, files]) {
  const dataTransfer = new DataTransfer();
  for (const { name, bytes } of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  for (const type of ["dragover", "drop"])
    window.controls[index].dispatchEvent(
      new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true }),
    );
}
