// Which of the user's functions led to a request, and which earlier request they had waited for.
//
// An SDK sends its request many promises after it was called, often from a task that nothing awaits. So the stack is
// taken whenever the user's code starts a promise, and is handed on to whatever continues from there.
"use strict";

const { executionAsyncResource } = require("node:async_hooks");
const { findSourceMap } = require("node:module");
const { fileURLToPath } = require("node:url");
const { promiseHooks } = require("node:v8");
const { guarded, nowMs, wrap } = require("./link.cjs");

const { queueMicrotask } = globalThis;
// How far down the user's code is looked for, and how much of the stack is kept once it is found.
const NEAR_FRAMES = 8;
const ALL_FRAMES = 40;
// A stack costs several microseconds. A program that makes promises without end pays only for this many.
const STACKS = { most: 50_000, perMs: 2, perRequest: 500 };
const KEPT_SLOTS = 16;

/** Keeps a value on any object, where the program cannot see it. */
class Stamp extends class {
  constructor(object) {
    return object;
  }
} {
  #origin;
  constructor(object, origin) {
    super(object);
    this.#origin = origin;
  }
  static of(object) {
    return #origin in object ? object.#origin : undefined;
  }
}

// An origin is {frames, slots, after}. Its first slot gets the request that is made from it, and the others are those
// of the origins before it. `after` is the latest request that was answered before it began.
let current;
let isInPromise = false;
let allowance = STACKS.most;
let refilledMs = 0;
let skipped = 0;
let count = 0;

const isUsers = (file) => Boolean(file) && !/^node:|^data:|[\\/]node_modules[\\/]/.test(file) && !file.startsWith(__dirname);
const asSites = (_, sites) => sites;

function userSites(limit, above) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  try {
    Error.prepareStackTrace = asSites;
    Error.stackTraceLimit = limit;
    Error.captureStackTrace(holder, above);
    return holder.stack.filter((site) => isUsers(site.getFileName()));
  } catch {
    return [];
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

const frameOf = (site) => ({
  name: site.getFunctionName() ?? "",
  file: site.getFileName(),
  at: [site.getLineNumber(), site.getColumnNumber()],
  start: [site.getEnclosingLineNumber(), site.getEnclosingColumnNumber()],
});
const present = () => (isInPromise ? current : (current ?? Stamp.of(executionAsyncResource())));
const answered = (origin) => origin?.slots.find((slot) => slot.request?.isAnswered)?.request ?? origin?.after;

function enter(sites) {
  const before = present();
  const slots = (before?.slots ?? []).filter((slot, n) => n < KEPT_SLOTS / 2 || slot.request).slice(0, KEPT_SLOTS);
  if (!isInPromise && !current) queueMicrotask(() => (current = undefined));
  current = { frames: sites.map(frameOf), slots: [{}, ...slots], after: answered(before) };
}

function mayTakeStack() {
  if (allowance <= 0 && ++skipped % 64 === 0) {
    const now = nowMs();
    allowance = Math.min(STACKS.most, Math.floor((now - refilledMs) * STACKS.perMs));
    if (allowance) refilledMs = now;
  }
  return allowance > 0 && allowance--;
}

function init(promise, parent) {
  try {
    if (!parent && mayTakeStack() && userSites(NEAR_FRAMES, init).some((site) => !site.isAsync())) {
      enter(userSites(ALL_FRAMES, init));
    }
    const origin = present();
    if (origin) new Stamp(promise, origin);
  } catch {
    // The stack is full.
  }
}

function follow() {
  refilledMs = nowMs();
  promiseHooks.createHook({
    init,
    before(promise) {
      current = Stamp.of(promise);
      isInPromise = true;
    },
    after() {
      current = undefined;
      isInPromise = false;
    },
  });
  // OpenAI's helpers for streams and tools start from a timer.
  const stamp = guarded((timer) => present() && new Stamp(timer, present()));
  wrap(globalThis, "setTimeout", (original, self, given) => {
    const timer = Reflect.apply(original, self, given);
    stamp(timer);
    return timer;
  });
}

/** Where the user wrote it, if the file was compiled from TypeScript and has a source map. */
function inSource({ name, file, at, start }) {
  const map = findSourceMap(file);
  const [call, opening] = [at, start].map(([line, column]) => map?.findEntry(line - 1, column - 1));
  const isMapped = call?.originalSource && opening?.originalSource;
  const source = isMapped ? call.originalSource : file;
  return {
    name,
    file: source.startsWith("file:") ? fileURLToPath(source) : source,
    line: isMapped ? call.originalLine + 1 : at[0],
    // 0 for a module's top level.
    first: !name && start[0] === 1 && start[1] === 1 ? 0 : isMapped ? opening.originalLine + 1 : start[0],
  };
}

/** A request that starts now. Call `answer()` on it once its server has answered, and `describe()` for the recorder. */
function newRequest() {
  const sites = userSites(ALL_FRAMES, newRequest);
  const [innermost] = sites.map(frameOf);
  // The stack of this moment lacks the functions that returned a promise without awaiting it.
  const isKnown = (frame) => frame.file === innermost.file && String(frame.start) === String(innermost.start);
  if (!present() || (innermost && !(sites[0].isAsync() && present().frames.some(isKnown)))) enter(sites);
  const origin = present();
  const [id, after, startMs] = [++count, answered(origin)?.id, nowMs()];
  // All that later origins keep of it, so that no chain of them stays alive.
  const request = { id, isAnswered: false };
  origin.slots[0].request ??= request;
  return {
    id,
    answer() {
      origin.slots[0].request = request;
      request.isAnswered = true;
      allowance = Math.max(allowance, STACKS.perRequest);
    },
    describe: () => ({ id, after, startMs, frames: origin.frames.map(inSource).filter(({ file }) => isUsers(file)) }),
  };
}

module.exports = { follow, newRequest };
