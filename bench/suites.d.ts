/** Made by rolldown.config.js. */
declare module "virtual:suites" {
  const suites: Map<string, () => Promise<{ suite: import("./frame.ts").Suite }>>;
  export default suites;
}
