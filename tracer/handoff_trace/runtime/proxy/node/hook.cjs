// Loaded through NODE_OPTIONS by every Node.js process under `handoff-trace exec`. It must parse on any version.
"use strict";

try {
  if (parseInt(process.versions.node, 10) >= 18) {
    // The file is gone once `exec` has ended, and a process that starts later is left alone.
    var settings = require("./link.cjs").settings;
    require("./callers.cjs").follow();
    require(settings.holds ? "./holding.cjs" : "./copying.cjs").install();
    require("./sockets.cjs").install();
  }
} catch (error) {
  if (error.code !== "ENOENT" && process.env.HANDOFF_TRACE_STRICT) throw error;
}
