import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

const WEB = import.meta.dirname;

/** Every folder here that has an index.html is a site of its own, which works under any path of any host. */
export const sites = readdirSync(WEB)
  .filter((name) => existsSync(join(WEB, name, "index.html")))
  .map((name) => ({
    configFile: false,
    root: join(WEB, name),
    base: "./",
    logLevel: "warn",
    build: {
      outDir: join(WEB, "../dist/web", name),
      emptyOutDir: true,
      // A strict content security policy admits files, and no data: URLs.
      assetsInlineLimit: 0,
      license: { fileName: "LICENSES.txt" },
      rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
    },
  }));
