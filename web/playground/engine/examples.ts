import registry from "../../../examples/registry.json?raw";
import request from "../../../examples/workspace/request.md?raw";
import task from "../../../examples/workspace/task.md?raw";

const PACKETS = import.meta.glob<string>("../../../examples/packets/*.json", {
  query: "?raw",
  import: "default",
  eager: true,
});

export const REGISTRY = registry;

export const WORKSPACE: Record<string, string> = { "task.md": task, "request.md": request };

export function examplePacket(name: string): string {
  const text = PACKETS[`../../../examples/packets/${name}.json`];
  if (text === undefined) throw new Error(`there is no example packet called ${name}`);
  return text;
}
