// Recording: each request goes to its server as it would bare, and the recorder gets a copy of it and of its response.
// Nothing here knows a model's API. Of a body that is not JSON, nothing is copied.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { errorMonitor } = require("node:events");
const http = require("node:http");
const http2 = require("node:http2");
const { newRequest } = require("./callers.cjs");
const link = require("./link.cjs");

const { guarded, nowMs, send, settings, urlOf, wrap } = link;
const MOST_BYTES = 128 * 2 ** 20;
const underWay = new Set();
// A GET to one of these may fetch a reply that was written in the background.
const postedTo = new Set();

class Copy {
  /** Nothing for a request that cannot matter. `header` gives a header's value by its name. */
  static of(method, url, header) {
    const server = url.split("/", 3)[2];
    if (/^websocket$/i.test(header("upgrade"))) return send({ kind: "socket", url });
    if (["HEAD", "CONNECT"].includes(method) || (method === "GET" && !postedTo.has(server))) return undefined;
    if (method === "POST") postedTo.add(server);
    return new Copy({ method, url, encoding: header("content-encoding") });
  }

  constructor(head) {
    this.head = head;
    this.request = newRequest();
    // Whether the request passes the recorder anyway, by `--proxy`, and must not be recorded there again.
    this.isProxied = head.url.includes(settings.token);
    this.isWanted = head.method === "GET" ? true : undefined;
    this.pieces = [];
    this.size = 0;
    underWay.add(this);
  }

  /** Copied, since the program may use its buffer again. */
  #keep(piece, encoding) {
    const bytes = Buffer.from(piece, typeof encoding === "string" ? encoding : undefined);
    if ((this.size += bytes.length) <= MOST_BYTES) this.pieces.push(bytes);
  }

  #pass(head) {
    const [pieces, isLost] = [this.pieces, this.size > MOST_BYTES];
    [this.pieces, this.size] = [[], 0];
    send({ ...head, isLost }, isLost ? [] : pieces);
  }

  sending(piece, encoding) {
    if (!this.head || this.isWanted === false || !(typeof piece === "string" || piece instanceof Uint8Array)) return;
    this.#keep(piece, encoding);
    if (this.size) this.isWanted ??= Boolean(this.head.encoding) || /^\s*\{/.test(this.pieces.at(-1)?.subarray(0, 64));
    if (!this.isWanted) [this.pieces, this.size] = [[], 0];
  }

  sent() {
    if (this.head) this.#pass({ kind: "request", ...this.head, ...this.request.describe() });
    this.head = undefined;
  }

  responded(status, header) {
    this.sent();
    if (!/json|stream|text\/plain|^$/.test(header("content-type") ?? "") && status < 300) this.isWanted = false;
    if (this.isWanted) this.request.answer();
    this.response = { status, encoding: header("content-encoding") };
  }

  receiving(piece) {
    if (this.isWanted && underWay.has(this)) this.#keep(piece);
  }

  /** `isStopped`: the program itself broke it off. */
  end(error, isStopped = false) {
    if (!underWay.delete(this)) return;
    this.sent();
    const failure = error && `${error.code && isNaN(error.code) ? error.code : error.name}: ${error.message}`;
    this.#pass({ kind: "response", id: this.request.id, ...this.response, failure, isStopped, endMs: nowMs() });
  }
}

/** Calls `listen` with the method's arguments, before the method. */
function tap(owner, name, listen) {
  const hear = guarded(listen);
  if (owner[name]) wrap(owner, name, (original, self, given) => (hear(...given), Reflect.apply(original, self, given)));
}

/** Of headers as undici has them: names and values in turn, an object, or before its version 6 the text. */
function headerIn(headers) {
  const list = typeof headers === "string" ? headers.split(/: |\r\n/) : Array.isArray(headers) ? headers : Object.entries(headers).flat();
  return (name) => list.find((_, n) => n % 2 && String(list[n - 1]).toLowerCase() === name)?.toString();
}

/** The global fetch, and every copy of undici. */
function copyUndici() {
  const copies = new WeakMap();
  const on = (event, listen) => {
    const hear = (message) => copies.has(message.request) && listen(copies.get(message.request), message);
    subscribe(`undici:request:${event}`, guarded(hear));
  };
  const begin = ({ request }) => {
    const header = (name) => (name === "upgrade" ? request.upgrade : headerIn(request.headers)(name));
    const copy = Copy.of(request.method, urlOf(request.origin, request.path), header);
    if (!copy) return;
    copies.set(request, copy);
    if (copy.isProxied) request.addHeader(settings.recordedHeader, "1");
    if (!readAhead(request, copy)) tap(request, "onBodySent", (piece) => copy.sending(piece));
    tap(request, request.onData ? "onData" : "onResponseData", (piece) => copy.receiving(piece));
  };
  subscribe("undici:request:create", guarded(begin));
  on("bodySent", (copy) => copy.sent());
  on("headers", (copy, { response: { statusCode, headers } }) => statusCode < 200 || copy.responded(statusCode, headerIn(headers)));
  on("trailers", (copy) => copy.end());
  on("error", (copy, { error }) => copy.end(error, !error?.code || error.name === "AbortError"));
}

/** Copies a body that is in memory before it is sent, so that a call is recorded even if its server is down. */
function readAhead(request, copy) {
  const { body } = request;
  if (body instanceof Uint8Array) return copy.sending(body), true;
  if (body?.[Symbol.toStringTag] !== "AsyncGenerator" || !request.contentLength || !/json/.test(request.contentType)) return false;
  const read = (async () => {
    const pieces = [];
    for await (const piece of body) pieces.push(piece), guarded(() => copy.sending(piece))();
    return pieces;
  })();
  read.catch(() => {});
  request.body = (async function* () {
    yield* await read;
  })();
  return true;
}

/** node:http and node:https, which axios, got and node-fetch use. */
function copyHttp() {
  const copies = new WeakMap();
  const begin = (request) => {
    const header = (name) => request.getHeader(name);
    const copy = Copy.of(request.method, urlOf(`${request.protocol}//${header("host") ?? request.host}`, request.path), header);
    copies.set(request, copy);
    if (!copy) return;
    if (copy.isProxied && !request.headersSent) request.setHeader(settings.recordedHeader, "1");
    request.once(errorMonitor, guarded((error) => copy.end(error, error.name === "AbortError")));
    request.once("close", guarded(() => request.res?.complete || copy.end(new Error("the connection closed"), copy.isStopped)));
    tap(request, "destroy", () => (copy.isStopped = true));
  };
  const hear = guarded((request, piece, encoding) => {
    if (!copies.has(request)) begin(request);
    copies.get(request)?.sending(piece, encoding);
  });
  const sent = guarded((request) => copies.get(request)?.sent());
  for (const name of ["write", "end"]) {
    wrap(http.ClientRequest.prototype, name, (_, request, given) => {
      hear(request, ...given);
      const result = Reflect.apply(http.OutgoingMessage.prototype[name], request, given);
      if (name === "end") sent(request);
      return result;
    });
  }
  const respond = ({ request, response }) => {
    const copy = copies.get(request);
    if (!copy) return;
    copy.responded(response.statusCode, (name) => response.headers[name]);
    tap(response, "push", (piece) => (piece === null ? copy.end() : copy.receiving(piece)));
    tap(response, "destroy", () => (copy.isStopped ||= !request.socket?.destroyed));
  };
  subscribe("http.client.response.finish", guarded(respond));
}

/** node:http2, which the AWS SDK uses for Bedrock. */
function copyHttp2() {
  const begin = guarded((authority, stream) => {
    const header = (name) => stream.sentHeaders[name];
    const copy = Copy.of(header(":method"), urlOf(authority, header(":path")), header);
    if (!copy) return;
    tap(stream, "write", (piece, encoding) => copy.sending(piece, encoding));
    tap(stream, "end", (piece, encoding) => (copy.sending(piece, encoding), copy.sent()));
    tap(stream, "push", (piece) => piece === null || copy.receiving(piece));
    // Its data may arrive before this event.
    stream.once("response", guarded((headers) => copy.responded(headers[":status"], (name) => headers[name])));
    stream.once("end", guarded(() => stream.rstCode || copy.end()));
    stream.once(errorMonitor, guarded((error) => copy.end(error, error.name === "AbortError")));
    stream.once("close", guarded(() => copy.end(new Error("the stream closed"), true)));
  });
  wrap(http2, "connect", (connect, self, given) => {
    const session = Reflect.apply(connect, self, given);
    wrap(session, "request", (request, _, options) => {
      const stream = Reflect.apply(request, session, options);
      begin(given[0], stream);
      return stream;
    });
    return session;
  });
}

function install() {
  link.atExit = guarded(() => underWay.forEach((copy) => copy.end(new Error("the program ended"), true)));
  copyUndici();
  copyHttp();
  copyHttp2();
}

module.exports = { install };
