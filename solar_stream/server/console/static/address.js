// A view's URL, such as #/search?q=tent, holds all that is needed to draw it again.

export function here() {
  const [, name = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/s) ?? [];
  return { name, params: new URLSearchParams(query) };
}

export function link(name, params = {}) {
  const query = new URLSearchParams([...new URLSearchParams(params)].filter(([, value]) => value));
  return `#/${name}${query.size ? `?${query}` : ""}`;
}

export const go = (name, params) => location.assign(link(name, params));

// Changes the URL without leaving the view. With `step`, Back returns to the one before.
export const remember = (params, step) => history[step ? "pushState" : "replaceState"](null, "", link(here().name, params));
