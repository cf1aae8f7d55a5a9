import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";
import { register } from "../../dist/integrations/openclaw.js";

export default definePluginEntry({
  id: "waybill",
  name: "Waybill",
  description: "Work behind the Waybill commit barrier.",
  register,
});
