// Preloaded into one run of the built command: replaces each chunk's bytecode with only what that run compiled.
const { writeFileSync } = require("node:fs");
const vm = require("node:vm");

vm.Script = class extends vm.Script {
  constructor(source, { filename }) {
    super(source, { filename });
    process.on("exit", () => writeFileSync(`${filename}.v8`, this.createCachedData()));
  }
};
