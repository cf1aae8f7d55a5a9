// Files that say which code of others is fetched, and what runs in a build. Names are compared in lower case, as some checkouts do.
// A change to these lists changes what is routine, so it needs a new FLAG_RULES.

const namesIn = (text: string) => new Set(text.trim().split(/\s+/));

const DEPENDENCIES = namesIn(`
  package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml bun.lockb bunfig.toml
  .npmrc .yarnrc .yarnrc.yml deno.json deno.jsonc pyproject.toml setup.cfg pipfile pip.conf uv.toml pixi.toml
  environment.yml environment.yaml go.mod go.sum go.work go.work.sum cargo.toml gemfile composer.json pom.xml
  libs.versions.toml gradle-wrapper.properties maven-wrapper.properties packages.config packages.lock.json nuget.config
  podfile cartfile package.swift package.resolved pubspec.yaml mix.exs rebar.config stack.yaml cabal.project deps.edn
  project.clj vcpkg.json conanfile.txt conanfile.py module.bazel build.zig.zon cpanfile brewfile chart.yaml
  .terraform.lock.hcl .gitmodules .tool-versions mise.toml .mise.toml rust-toolchain rust-toolchain.toml
`);
const DEPENDENCY_ENDINGS = namesIn("lock lockfile gemspec podspec cabal csproj fsproj vbproj");
const DEPENDENCY_PATHS =
  /(?:^|\/)(?:(?:vendor|node_modules|\.yarn)\/|requirements\/[^/]{1,100}\.(?:txt|in)$|(?:[\w.-]{1,50}[-_.])?(?:requirements|constraints)[\w.-]{0,50}\.(?:txt|in)$)/;

const BUILD_SCRIPTS = namesIn(`
  makefile gnumakefile makefile.am makefile.in configure configure.ac cmakelists.txt meson.build sconstruct justfile
  .justfile taskfile.yml taskfile.yaml rakefile magefile.go setup.py tox.ini noxfile.py build.rs build.zig build.xml
  build.sh build.gradle.kts settings.gradle.kts gradle.properties gradlew gradlew.bat mvnw mvnw.cmd build.bazel
  workspace.bazel .bazelrc binding.gyp .pnpmfile.cjs gulpfile.js gruntfile.js .goreleaser.yml .goreleaser.yaml
  .pre-commit-config.yaml lefthook.yml .envrc .gitattributes .lfsconfig
`);
const BUILD_ENDINGS = namesIn("mk cmake gradle sbt bzl nix props targets dockerfile");
const BUILD_PATHS =
  /(?:^|\/)(?:\.(?:husky|githooks|devcontainer|cargo|mvn)\/|\.vscode\/tasks\.json$|(?:docker|container)file(?:\.[\w.-]{1,50})?$|(?:docker-)?compose(?:\.[\w-]{1,50})?\.ya?ml$|(?:webpack|rollup|rolldown|vite|esbuild|babel|next|tsup)\.config\.\w{2,4}$)/;

/** Bazel's files are told from other things of these names by their capitals. */
const BAZEL = /(?:^|\/)(?:BUILD|WORKSPACE)$/;

export function buildRoleOf(path: string): "dependencies" | "build_scripts" | undefined {
  const lower = path.toLowerCase();
  const name = lower.slice(lower.lastIndexOf("/") + 1);
  const ending = name.includes(".") ? name.slice(name.lastIndexOf(".") + 1) : "";
  if (DEPENDENCIES.has(name) || DEPENDENCY_ENDINGS.has(ending) || DEPENDENCY_PATHS.test(lower))
    return "dependencies";
  const isScript = BUILD_SCRIPTS.has(name) || BUILD_ENDINGS.has(ending) || BUILD_PATHS.test(lower);
  return isScript || BAZEL.test(path) ? "build_scripts" : undefined;
}
