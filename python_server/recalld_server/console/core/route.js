// URLs such as #/memories?user=ada&q=seats. They hold a view's filters and selection.

/** @returns {{view: string, params: Params}} */
export function route() {
  const [, view, query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view: view ?? "", params: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * A view's URL, for the current org and user unless `params` names others.
 * @param {string} view @param {Params} params
 */
export function urlOf(view, params = {}) {
  const { org, user } = route().params;
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries({ org, user, ...params })) {
    if (value) query.set(name, value);
  }
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

/**
 * The current URL with some parameters changed. An empty one is removed.
 * @param {Params} changes
 */
export function urlWith(changes) {
  const { view, params } = route();
  return urlOf(view, { ...params, ...changes });
}

/** @param {Api.Source} message */
export function messageUrl({ app_name, session_id, entry_id }) {
  return urlOf("sessions", { app: app_name || "default", session: session_id, at: entry_id });
}

/**
 * With `replace`, the Back button skips the current URL.
 * @param {string} url
 */
export function go(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
