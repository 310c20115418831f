// Asking the server. A refusal becomes an Error with the server's own message.

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The viewer has stopped; start `resight serve` again.");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const get = async (url) => (await ask(url)).json();

export const getBlob = async (url) => (await ask(url)).blob();

export const upload = async (url, body, headers) =>
  (await ask(url, { method: "POST", body, headers })).json();

export const post = (url, fields) =>
  upload(url, JSON.stringify(fields), { "Content-Type": "application/json" });

/** One page of a listing, and the address of the next if there is one. */
export async function getPage(url) {
  const response = await ask(url);
  return { records: await response.json(), next: response.headers.get("Link")?.match(/<(.*)>/)[1] };
}

/** The memory's name, labels, zones and videos, as of the last `refreshOverview`. */
export const overview = {};

export async function refreshOverview() {
  Object.assign(overview, await get("/api/overview"));
  document.getElementById("memory-name").textContent = overview.name;
  document.getElementById("unsure-count").textContent = overview.unsure
    ? overview.unsure.toLocaleString()
    : "";
}
