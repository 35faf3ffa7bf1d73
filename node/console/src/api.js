// Calls the node's API, in JSON.

/** A partition that has just lost its leader keeps a call waiting for longer than a person would. */
const READ_PATIENCE_MS = 4000;

export class Refusal extends Error {
  /**
   * @param {number} status 0 if the node did not answer.
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Tokens last as long as the tab, and are no cookies, so no other site can make use of them. */
export const session = {
  token: () => sessionStorage.getItem("token"),
  /** @param {{token: string, refresh?: string}} given */
  begin({ token, refresh }) {
    sessionStorage.setItem("token", token);
    if (refresh) sessionStorage.setItem("refresh", refresh);
  },
  end: () => sessionStorage.clear(),
};

/** @type {(path: string, request: object, isRead?: boolean) => Promise<any>} */
export async function post(path, request, isRead = false) {
  const response = await fetch(path, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      ...(session.token() && { authorization: `Bearer ${session.token()}` }),
    },
    body: JSON.stringify(request),
    signal: isRead ? AbortSignal.timeout(READ_PATIENCE_MS) : undefined,
  }).catch(() => {
    const doubt = isRead ? "" : ", so this may or may not have been done";
    throw new Refusal(0, `The node did not answer${doubt}.`);
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(response.status, problem.detail);
}

/** Calls share one, since a provider may take a refresh token only once. @type {Promise<void> | undefined} */
let renewal;

/** @type {(refresh: string) => Promise<void>} */
async function renew(refresh) {
  try {
    session.begin(await post("sso/refresh", { refresh }));
  } catch (error) {
    if (isRefusal(error, 401)) sessionStorage.removeItem("refresh");
    throw error;
  } finally {
    renewal = undefined;
  }
}

/**
 * @template {keyof Answers} M
 * @param {M} method
 * @param {object} request
 * @returns {Promise<Answers[M]>}
 */
export async function call(method, request = {}) {
  const path = `fermata.v1.${method.replace("/", "Service/")}`;
  const [token, send] = [
    session.token(),
    () => post(path, request, /\/(Get|List|Track)/.test(method)),
  ];
  try {
    return await send();
  } catch (error) {
    const refresh = sessionStorage.getItem("refresh");
    if (!refresh || !isRefusal(error, 401)) throw error;
    if (token === session.token()) renewal ??= renew(refresh);
    await renewal;
    return send();
  }
}

/** @type {(error: unknown, ...statuses: number[]) => boolean} */
export const isRefusal = (error, ...statuses) =>
  error instanceof Refusal && statuses.includes(error.status);

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/** @type {Map<string, Outline>} */
const outlines = new Map();

/** A version never changes. @type {(application: string, version: number) => Promise<Outline>} */
export async function outline(application, version) {
  const key = `${application} ${version}`;
  const found =
    outlines.get(key) ?? (await call("Application/GetOutline", { application, version }));
  outlines.set(key, found);
  return found;
}

/** @type {(blob: Blob) => Promise<string>} */
export const toBase64 = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*?base64,/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/** @type {(text: string) => Blob} */
export const fromBase64 = (text) =>
  new Blob([Uint8Array.from(atob(text), (it) => it.charCodeAt(0))]);
