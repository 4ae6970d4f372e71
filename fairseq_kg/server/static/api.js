// Requests to the server, and the display of their errors.

export const getElement = (id) => document.getElementById(id);

export function createElement(tagName, textContent, properties = {}) {
  return Object.assign(document.createElement(tagName), { textContent }, properties);
}

/** Send `body` as JSON, unless it is FormData. Throw the server's message for an error status. */
export async function sendRequest(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("apiKey") ?? ""}` };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body, signal, keepalive: method === "DELETE" });
  if (response.ok) return response;
  if (response.status === 403) {
    getElement("key-form").hidden = false;
    getElement("key").focus();
  }
  const { message } = await response.json().catch(() => ({ message: `status ${response.status}` }));
  throw new Error(message);
}

export async function fetchJson(...requestArguments) {
  return (await sendRequest(...requestArguments)).json();
}

/** Return an event listener that runs `action` and displays its error. */
export function reportErrors(action) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    getElement("error").textContent = "";
    try {
      await action(event);
    } catch (error) {
      if (error.name !== "AbortError") getElement("error").textContent = `Error: ${error.message}`;
    }
  };
}
