/* exported inspector */

/**
 * Returns what Jarvis can ask of one document. It runs in a world of its own, which the page's scripts cannot enter.
 *
 * @param {Node[]} hiddenNodes A node from within each closed shadow root.
 */
function inspector(...hiddenNodes) {
  const MAX_LABEL = 120;
  const MAX_URL = 500;
  const MAX_OPTIONS = 30;
  const BUTTONS = ["button", "submit", "reset", "image"];
  const PICKERS = ["color", "date", "datetime-local", "month", "range", "time", "week"];
  const ROLES = "button checkbox combobox link menuitem option radio switch tab textbox".split(" ");
  const CONTROLS = "a[href], button, input, select, textarea, summary, [onclick]";

  /** @type {Map<Element, ShadowRoot>} */
  const closedRoots = new Map();
  for (const node of hiddenNodes) {
    for (let root = node.getRootNode(); root instanceof ShadowRoot; root = root.host.getRootNode()) {
      closedRoots.set(root.host, root);
    }
  }
  // The world outlasts this call, and so knows a password field that the page has since been asked to reveal.
  const world = /** @type {{ secrets?: WeakSet<Element> }} */ (/** @type {unknown} */ (globalThis));
  const secrets = (world.secrets ??= new WeakSet());
  /** @type {{ element: Element, before: string }[]} */
  let matches = [];

  const squeeze = (/** @type {string | null | undefined} */ text) => (text ?? "").replace(/\s+/g, " ").trim();
  const cut = (/** @type {string} */ text, /** @type {number} */ limit) =>
    [...text.slice(0, 2 * limit)].slice(0, limit).join("");

  /** @returns {element is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
  function isNative(/** @type {Element} */ element) {
    return ["input", "textarea", "select"].includes(element.localName) && element instanceof HTMLElement;
  }

  function isEditor(/** @type {Element} */ element) {
    return (
      element instanceof HTMLElement && element.isContentEditable && !element.parentElement?.isContentEditable
    );
  }

  function isSecret(/** @type {Element} */ element) {
    if (!isNative(element) && !isEditor(element)) return false;
    const mask = getComputedStyle(element).getPropertyValue("-webkit-text-security");
    const hints = `${element.getAttribute("type")} ${element.getAttribute("autocomplete")}`;
    if (/password/i.test(hints) || !["", "none"].includes(mask)) secrets.add(element);
    return secrets.has(element);
  }

  /** Returns the children as they are drawn. @returns {Iterable<Node>} */
  function childrenOf(/** @type {Element} */ element) {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    if (assigned.length > 0) return assigned;
    if (element instanceof HTMLDetailsElement && !element.open)
      return element.querySelectorAll(":scope > summary");
    if (isNative(element) || element.localName === "iframe" || isSecret(element)) return [];
    return (element.shadowRoot ?? closedRoots.get(element) ?? element).childNodes;
  }

  /** Returns the visible text below an element, and tells `visit` of each element on the way. */
  function textOf(
    /** @type {Element} */ element,
    /** @type {(element: Element, text: string) => void} */ visit = () => {},
  ) {
    const style = getComputedStyle(element);
    if (style.display !== "contents" && !element.checkVisibility()) return "";
    const isShown = style.visibility === "visible";
    let text = element.localName === "br" ? "\n" : "";
    for (const child of childrenOf(element)) {
      if (child instanceof Element) {
        text += textOf(child, visit);
      } else if (child instanceof Text && isShown) {
        text += style.whiteSpace.startsWith("pre") ? child.data : child.data.replace(/\s+/g, " ");
      }
    }
    if (isShown) visit(element, text);
    if (["inline", "contents"].includes(style.display)) return text;
    return /^(inline-|table-cell)/.test(style.display) ? ` ${text} ` : `\n${text}\n`;
  }

  /** Returns the visible text, and each visible element with its own, inner ones first. */
  function survey() {
    /** @type {Map<Element, string>} */
    const shown = new Map();
    const top = document.body ?? document.documentElement;
    const text =
      top && innerWidth > 0 && innerHeight > 0 ? textOf(top, (element, own) => shown.set(element, own)) : "";
    // A styled checkbox is often hidden, and worked through its label.
    for (const element of [...shown.keys()]) {
      const control = element instanceof HTMLLabelElement ? element.control : null;
      if (control && isToggle(control) && !shown.has(control)) shown.set(control, "");
    }
    return { text, shown };
  }

  function isToggle(/** @type {Element} */ element) {
    return element.matches("input[type=checkbox], input[type=radio]");
  }

  function isField(/** @type {Element} */ element) {
    if (!isNative(element)) return isEditor(element);
    return !isToggle(element) && ![...BUTTONS, "file"].includes(element.type);
  }

  function isControl(/** @type {Element} */ element) {
    return element.matches(CONTROLS) || ROLES.includes(element.role ?? "") || isEditor(element);
  }

  function kindOf(/** @type {Element} */ element) {
    if (isSecret(element)) return "password";
    if (element instanceof HTMLInputElement) return BUTTONS.includes(element.type) ? "button" : element.type;
    if (ROLES.includes(element.role ?? "")) return element.role;
    if (isEditor(element)) return "textarea";
    return element.localName === "a"
      ? "link"
      : isControl(element) && !isNative(element)
        ? "button"
        : element.localName;
  }

  /** Returns each name that a person might call an element by, the best first. */
  function namesOf(/** @type {Element} */ element) {
    const root = /** @type {Document | ShadowRoot} */ (
      element.isConnected ? element.getRootNode() : document
    );
    const labelledBy = squeeze(element.getAttribute("aria-labelledby"))
      .split(" ")
      .map((id) => root.getElementById(id));
    const isButton = element instanceof HTMLInputElement && BUTTONS.includes(element.type);
    const names = [
      labelledBy.map((label) => (label ? textOf(label) : "")).join(" "),
      element.getAttribute("aria-label"),
      ...(isNative(element) ? [...(element.labels ?? [])].map((label) => textOf(label)) : []),
      isButton ? element.value || element.alt || element.type : isField(element) ? "" : textOf(element),
      element.getAttribute("placeholder"),
      element.getAttribute("title"),
      element.querySelector("img[alt]")?.getAttribute("alt"),
      element.getAttribute("name"),
    ];
    return names.map(squeeze).filter(Boolean);
  }

  function valueOf(/** @type {Element} */ element) {
    if (element instanceof HTMLSelectElement)
      return [...element.selectedOptions].map((it) => it.label).join(", ");
    return isNative(element) ? element.value : element instanceof HTMLElement ? element.innerText : "";
  }

  function describe(/** @type {Element} */ element) {
    const name = element.getAttribute("name");
    const isChecked = element.matches(":checked, [aria-checked=true]");
    const state =
      isToggle(element) || element.hasAttribute("aria-checked")
        ? isChecked
          ? "checked"
          : "unchecked"
        : null;
    const selector = element.id
      ? `#${CSS.escape(element.id)}`
      : name && `${element.localName}[name="${CSS.escape(name)}"]`;
    const link = element.closest("a[href]");
    return {
      kind: kindOf(element),
      label: cut(namesOf(element)[0] ?? "", MAX_LABEL),
      selector: selector && selector.length <= MAX_LABEL ? selector : null,
      value: isSecret(element) ? null : isField(element) ? cut(valueOf(element), MAX_LABEL) : state,
      url: link instanceof HTMLAnchorElement ? cut(link.href, MAX_URL) : null,
    };
  }

  function fitsSelector(/** @type {Element} */ element, /** @type {string} */ selector) {
    try {
      return element.matches(selector);
    } catch {
      return false;
    }
  }

  /** Returns what the pointer should go to. */
  function surface(/** @type {number} */ index) {
    const { element } = matches[index];
    const labels = isNative(element) && isToggle(element) ? [...(element.labels ?? [])] : [];
    const isDrawn = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    return isDrawn && element.getBoundingClientRect().width > 2 ? element : (labels[0] ?? element);
  }

  function optionsFor(/** @type {HTMLSelectElement} */ list, /** @type {string} */ text) {
    const open = [...list.options].filter((option) => !option.matches(":disabled"));
    const labelled = open.filter(
      (option) => squeeze(option.label).toLowerCase() === squeeze(text).toLowerCase(),
    );
    return labelled.length > 0 ? labelled : open.filter((option) => option.value === text);
  }

  return {
    surface,
    describe: (/** @type {number} */ index) => describe(matches[index].element),
    isDisabled: (/** @type {number} */ index) =>
      matches[index].element.closest(":disabled, [aria-disabled=true]") !== null,
    // On a page without a doctype, a bare :hover fits only links.
    isHovered: (/** @type {number} */ index) => surface(index).matches(":scope:hover"),

    reveal(/** @type {number} */ index) {
      surface(index).scrollIntoView({ behavior: "instant", block: "center", inline: "center" });
    },

    heading() {
      const [load] = /** @type {PerformanceNavigationTiming[]} */ (
        performance.getEntriesByType("navigation")
      );
      return [cut(squeeze(document.title), MAX_URL), load?.responseStatus || null];
    },

    read(/** @type {number} */ maxText, /** @type {number} */ maxControls) {
      const { text, shown } = survey();
      const lines = text.split("\n").map(squeeze).filter(Boolean);
      return [
        cut(lines.join("\n"), maxText),
        [...shown.keys()].filter(isControl).slice(0, maxControls).map(describe),
      ];
    },

    /** Remembers the elements that fit best, and returns them after how well they fit. Lower is better. */
    find(/** @type {string} */ target, /** @type {"click" | "fill"} */ purpose, /** @type {number} */ limit) {
      const { shown } = survey();
      const wanted = squeeze(target).toLowerCase();
      const all = [...shown.keys()].filter((element) => purpose === "click" || isField(element));
      const named = all
        .filter(isControl)
        .map((element) => ({ element, names: namesOf(element).map((it) => it.toLowerCase()) }));
      const byName = (/** @type {(name: string) => boolean} */ fits) =>
        named.filter((it) => it.names.some(fits)).map((it) => it.element);
      const byText = (/** @type {(text: string) => boolean} */ fits) => {
        const fitting = all.filter(
          (element) => !isField(element) && fits(squeeze(shown.get(element)).toLowerCase()),
        );
        const outer = new Set(
          fitting.map(
            (it) => it.assignedSlot ?? it.parentElement ?? /** @type {ShadowRoot} */ (it.parentNode).host,
          ),
        );
        return fitting.filter((element) => !outer.has(element));
      };
      const bySelector = () => all.filter((element) => fitsSelector(element, target));
      // A plain word such as "search" or "menu" is a selector too, but hardly meant as one.
      const isWords = /^[\w\s-]*$/.test(target);
      const ways = [
        () => byName((name) => name === wanted),
        () => (isWords ? [] : bySelector()),
        () => byText((text) => text === wanted),
        () => byName((name) => name.includes(wanted)),
        () => byText((text) => text.includes(wanted)),
        bySelector,
      ];
      for (const [rank, way] of ways.entries()) {
        matches = way()
          .slice(0, limit)
          .map((element) => ({ element, before: valueOf(element) }));
        if (matches.length > 0) return [rank, matches.map((it) => describe(it.element))];
      }
      return [ways.length, []];
    },

    entry(/** @type {number} */ index) {
      const { element } = matches[index];
      if (element.matches(":disabled, [readonly]")) return "locked";
      return element instanceof HTMLSelectElement || (isNative(element) && PICKERS.includes(element.type))
        ? "picked"
        : "typed";
    },

    /** Sets a list or a picker. If it does not take the text, returns what it would take. */
    pick(/** @type {number} */ index, /** @type {string} */ text) {
      const { element, before } = matches[index];
      if (element instanceof HTMLSelectElement) {
        const [option] = optionsFor(element, text);
        const labels = [...element.options].slice(0, MAX_OPTIONS).map((it) => cut(it.label, MAX_LABEL));
        if (!option) return `one of: ${labels.join(", ")}`;
        element.selectedIndex = option.index;
      } else if (element instanceof HTMLInputElement) {
        element.value = text;
        if (element.value !== text) {
          element.value = before;
          return `a ${element.type} as HTML writes it`;
        }
      }
      for (const kind of ["input", "change"])
        element.dispatchEvent(new Event(kind, { bubbles: true, composed: true }));
      return null;
    },

    /** Returns whether the field has the focus, with all of its text selected. */
    selectAll(/** @type {number} */ index) {
      const { element } = matches[index];
      if (!element.matches(":focus")) return false;
      if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
      else getSelection()?.selectAllChildren(element);
      return true;
    },

    /** Returns whether the field holds the text, and whether it has changed at all. */
    compare(/** @type {number} */ index, /** @type {string} */ text) {
      const { element, before } = matches[index];
      const now = valueOf(element);
      if (element instanceof HTMLSelectElement)
        return [optionsFor(element, text).some((it) => it.selected), now !== before];
      return [
        isNative(element) ? now === text.replaceAll("\r\n", "\n") : squeeze(now) === squeeze(text),
        now !== before,
      ];
    },
  };
}
