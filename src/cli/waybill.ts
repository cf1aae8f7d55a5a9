#!/usr/bin/env node
// No compile cache is turned on: whoever could write to its folder would choose what this command runs.
require(`${__dirname}/${process.argv[2] === "check" ? "check/" : ""}program.cjs`);
