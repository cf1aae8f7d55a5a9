// Tells a secret from what documents and tests put in its place.

const FILLER = /x{10}|X{10}|0{16}|EXAMPLE(?:KEY)?\b|[_-](?:your|YOUR)[_-]/;
const WORD_OR_JOINT = /[A-Z][a-z]{2,}|[a-z]{3,}|[_-]/g;
const LOGIN = /:\/\/([^:/]*):([^@]+)@([\w.-]*)/;
const STAND_IN =
  /^(?:<.*>|\*+|\.+|%s|\$\w+|(?:my|your|the|db|test)?[_-]?(?:pass|passwd|password|secret|token|api[_-]?key)|changeme)$/i;
/** The machine itself, or another container beside it. */
const LOCAL_HOST = /^(?:127\.0\.0\.1|[\w-]+)$/;
const SHORT_PREFIX = /^(?:wbr?|ct|inv)_/;

export function isPlaceholder(found: string): boolean {
  const [, user, password, host = ""] = LOGIN.exec(found) ?? [];
  if (password) {
    return STAND_IN.test(password) || FILLER.test(password) || (password === user && LOCAL_HOST.test(host));
  }
  return FILLER.test(found) || (SHORT_PREFIX.test(found) && isName(found.replace(SHORT_PREFIX, "")));
}

/** Names in code start as Waybill's tokens do. Random letters come in both cases, and spell no words. */
function isName(text: string): boolean {
  return !/[a-z]/.test(text) || !/[A-Z]/.test(text) || text.replace(WORD_OR_JOINT, "").length <= 2;
}
