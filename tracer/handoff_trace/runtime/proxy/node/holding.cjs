// An experiment: each request that may act is turned to a server inside this process, which asks the recorder who is to
// answer it. Whatever is sent on goes by the client that the program chose, so its proxy and certificates apply.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const http = require("node:http");
const http2 = require("node:http2");
const https = require("node:https");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { PassThrough, pipeline } = require("node:stream");
const { urlToHttpOptions } = require("node:url");
const { threadId } = require("node:worker_threads");
const { newRequest } = require("./callers.cjs");
const { ask, behindProxy, nowMs, settings, urlOf, wrap, wrapHttp2 } = require("./link.cjs");

const UNHELD = "handoff-trace did not send this request: an experiment cannot hold back a reply to this HTTP client.";
const folder = process.platform === "win32" ? "\\\\.\\pipe" : dirname(process.env.HANDOFF_TRACE_NODE);
const socketPath = join(folder, `${settings.port}-${process.pid}-${threadId}`);
const mayAct = (method = "GET") => !/^(GET|HEAD|OPTIONS|CONNECT)$/i.test(method);
const withoutPseudo = (headers) => Object.fromEntries(Object.entries(headers).filter(([name]) => name[0] !== ":"));
const plainRequest = http.request;
const plainConnect = http2.connect;
const turned = new Map();
let server, http2Server;
let isOurs = false;

/** The path at which the inner server expects this request. `forward(headers, body)` resolves to the real response. */
function turn(url, forward) {
  server ??= http.createServer({ requireHostHeader: false, requestTimeout: 0 }, serve).listen({ path: socketPath, exclusive: true });
  server.unref();
  const request = newRequest();
  turned.set(`/${request.id}`, { url, forward, request });
  return `/${request.id}`;
}

function serve(incoming, outgoing) {
  const held = turned.get(incoming.url);
  turned.delete(incoming.url);
  if (!incoming.stream) incoming.socket.unref();
  outgoing.shouldKeepAlive = false;
  answer(held, incoming, outgoing).catch(() => outgoing.destroy());
}

async function answer({ url, forward, request }, incoming, outgoing) {
  const { host, connection, expect, "transfer-encoding": _, ...headers } = withoutPseudo(incoming.headers);
  const pieces = await incoming.toArray();
  const head = { kind: "request", method: incoming.method, url: behindProxy(url) ?? url, headers, ...request.describe() };
  let given = await ask(head, pieces);
  if (!given.status) {
    const body = given.isEdited ? given.body : Buffer.concat(pieces);
    if (given.isEdited) delete headers["content-encoding"];
    for (const name in given.headers) headers[name.toLowerCase()] = given.headers[name];
    if (behindProxy(url)) headers[settings.recordedHeader] = "1";
    const live = forward({ ...headers, "content-length": String(body.length) }, body);
    if (!given.isModelCall) {
      const response = await live;
      return pipeline(response, outgoing.writeHead(response.statusCode, response.headers), () => {});
    }
    given = await checked(request.id, live);
  }
  request.answer();
  outgoing.writeHead(given.status, given.headers).end(given.body);
}

/** The whole response, or what the recorder gives in its place. */
async function checked(id, live) {
  try {
    const response = await live;
    const { statusCode: status, headers } = response;
    const body = Buffer.concat(await response.toArray());
    const [type, encoding] = [headers["content-type"], headers["content-encoding"]];
    const given = await ask({ kind: "response", id, status, type, encoding, endMs: nowMs() }, [body]);
    return given.status ? given : { status, headers, body };
  } catch (error) {
    await ask({ kind: "response", id, failure: `${error.code ?? error.name}: ${error.message}`, endMs: nowMs() });
    throw error;
  }
}

function asOurs(action) {
  isOurs = true;
  try {
    return action();
  } finally {
    isOurs = false;
  }
}

function holdHttp(module) {
  wrap(module, "request", (original, self, given) => {
    const [first, ...rest] = given;
    const address = typeof first === "string" || first instanceof URL ? urlToHttpOptions(new URL(first)) : first;
    const options = Object.assign({}, address, ...rest.filter((each) => typeof each === "object"));
    if (!mayAct(options.method)) return Reflect.apply(original, self, given);
    const { method, headers, auth, signal, timeout, hostname, host, port } = options;
    const origin = `${module.globalAgent.protocol}//${hostname ?? host ?? "localhost"}${port ? `:${port}` : ""}`;
    const named = Object.entries(headers ?? {}).filter(([name]) => name.toLowerCase() === "host");
    const path = turn(urlOf(origin, options.path ?? "/"), (all, body) => {
      const live = { ...options, headers: { ...all, ...Object.fromEntries(named) } };
      return new Promise((resolve, reject) => original(live, resolve).on("error", reject).end(body));
    });
    const inner = { socketPath, path, method, headers, auth, signal, timeout, agent: false };
    return plainRequest(inner, given.find((each) => typeof each === "function"));
  });
}

function holdHttp2(start, authority, [headers = {}, options], session) {
  if (!mayAct(headers[":method"])) return start();
  // The client may wait for a response before it ends its request.
  if (/grpc|eventstream/.test(headers["content-type"])) throw new Error(UNHELD);
  const pseudo = Object.fromEntries(Object.entries(headers).filter(([name]) => name[0] === ":"));
  const path = turn(urlOf(authority, headers[":path"] ?? "/"), (all, body) => {
    const live = start([{ ...pseudo, ...all }]).end(body);
    const respond = (given) => Object.assign(live.pipe(new PassThrough()), { statusCode: given[":status"], headers: withoutPseudo(given) });
    return new Promise((resolve, reject) => {
      let response;
      live.on("response", (given) => resolve((response = respond(given))));
      live.on("error", (error) => (reject(error), response?.destroy(error)));
    });
  });
  http2Server ??= http2.createServer(serve).listen({ path: `${socketPath}-2`, exclusive: true }).unref();
  const inner = plainConnect("http://localhost", { path: `${socketPath}-2` }).on("error", () => {});
  const stream = inner.request({ ...headers, ":path": path, ":scheme": "http" }, options).once("close", () => inner.close());
  // The session has no stream of its own yet, so closing it would not wait for this one.
  wrap(session, "close", (close, _, given) => (stream.closed ? close.apply(session, given) : void stream.once("close", () => session.close(...given))));
  return stream;
}

/** A handler in both of undici's forms. It resolves to a stream with `statusCode` and `headers`. */
function handlerFor(resolve, reject) {
  const response = new PassThrough().on("error", () => {});
  const start = (statusCode, headers) => statusCode < 200 || resolve(Object.assign(response, { statusCode, headers }));
  const fail = (error) => (reject(error), response.destroy(error));
  const named = (raw) => Object.fromEntries(raw.flatMap((name, n) => (n % 2 ? [] : [[`${name}`.toLowerCase(), `${raw[n + 1]}`]])));
  return {
    onConnect() {},
    onHeaders: (status, raw) => (start(status, named(raw)), true),
    onData: (piece) => (response.write(Buffer.from(piece)), true),
    onComplete: () => response.end(),
    onError: fail,
    onRequestStart() {},
    onResponseStart: (_, status, headers) => start(status, headers),
    onResponseData: (_, piece) => response.write(Buffer.from(piece)),
    onResponseEnd: () => response.end(),
    onResponseError: (_, error) => fail(error),
  };
}

const heldUndicis = new WeakSet();

/** Every dispatcher of one copy of undici ends in a Client, and they share a base class with its Agent. */
function holdUndici(agent) {
  let base = agent;
  while (!Object.hasOwn(base, "dispatch")) base = Object.getPrototypeOf(base);
  if (heldUndicis.has(base)) return;
  heldUndicis.add(base);
  wrap(base, "dispatch", (dispatch, client, [options, handler]) => {
    if (isOurs || !mayAct(options.method) || !("pipelining" in client)) return dispatch.call(client, options, handler);
    const origin = options.origin ?? client[Object.getOwnPropertySymbols(client).find((key) => key.description === "url")];
    const path = turn(urlOf(origin, options.path), (headers, body) => {
      const send = (resolve, reject) => dispatch.call(client, { ...options, headers, body }, handlerFor(resolve, reject));
      return asOurs(() => new Promise(send));
    });
    const inner = new client.constructor("http://localhost", { socketPath, headersTimeout: 0 });
    asOurs(() => inner.dispatch({ ...options, origin: "http://localhost", path, query: undefined }, handler));
    inner.close(() => {});
    return true;
  });
}

/** What cannot be turned is not sent, since it might act, or its reply might ask for a tool. */
function refuseOthers() {
  subscribe("undici:request:create", ({ request }) => {
    if (!isOurs && mayAct(request.method)) request.error = new Error(UNHELD);
  });
}

function install() {
  holdHttp(http);
  holdHttp(https);
  wrapHttp2(holdHttp2);
  // Node.js loads its own undici, and makes its Agent, when one of these classes is first used.
  new Headers();
  for (const key of Object.getOwnPropertySymbols(globalThis)) {
    if (key.description.startsWith("undici.globalDispatcher") && "dispatch" in globalThis[key]) holdUndici(globalThis[key]);
  }
  wrap(Module, "_load", (load, self, given) => {
    const loaded = Reflect.apply(load, self, given);
    if (/(^|[\\/])undici([\\/]index\.js)?$/.test(given[0]) && loaded.Agent) holdUndici(loaded.Agent.prototype);
    return loaded;
  });
  refuseOthers();
}

module.exports = { install };
