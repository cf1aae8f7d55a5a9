// Tells a secret from what documents and tests put in its place, and says when that cannot be told.

const FILLER = /x{10}|X{10}|0{16}|EXAMPLE(?:KEY)?\b|[_-](?:your|YOUR)[_-]/;
const WORD_OR_JOINT = /[A-Z][a-z]{2,}|[a-z]{3,}|[_-]/g;
const WORDS = /[A-Z]?[a-z]{4,}|[A-Z]{6,}|[_-]/g;
const LOGIN = /:\/\/([^:/]*):([^@]+)@([\w.-]*)/;
const STAND_IN =
  /^(?:<.*>|\*+|\.+|%s|\$\w+|(?:my|your|the|db|test)?[_-]?(?:pass|passwd|password|secret|token|api[_-]?key)|changeme)$/i;
/** The machine itself, or another container beside it. */
const LOCAL_HOST = /^(?:127\.0\.0\.1|[\w-]+)$/;
/** Names that are kept for examples and tests (RFC 2606), and loopback. */
const MADE_UP_HOST =
  /(?:^|\.)(?:example(?:\.(?:com|net|org))?|test|invalid|localhost)$|^127\.|^0\.0\.0\.0$|^$/i;
const TEST_FILE = /(?:^|[/._-])(?:tests?|specs?|testdata|fixtures?|examples?)[/._-]/i;
const SHORTEST_GENERATED = 12;
const SHORT_PREFIX = /^(?:wbr?|ct|inv)_/;

export function isPlaceholder(found: string): boolean {
  const [, user, password, host = ""] = LOGIN.exec(found) ?? [];
  if (password) {
    return STAND_IN.test(password) || FILLER.test(password) || (password === user && LOCAL_HOST.test(host));
  }
  return FILLER.test(found) || (SHORT_PREFIX.test(found) && isName(found.replace(SHORT_PREFIX, "")));
}

/**
 * A token's shape gives it away, but anybody can make up a password. One in a URL is taken for a secret only if it
 * looks generated, is for a host that could be real, and is not in a test.
 */
export function isDoubtful(found: string, path: string): boolean {
  const [, , password, host = ""] = LOGIN.exec(found) ?? [];
  if (!password) return false;
  const isGenerated =
    password.length >= SHORTEST_GENERATED && password.replace(WORDS, "").length > password.length / 2;
  return !isGenerated || LOCAL_HOST.test(host) || MADE_UP_HOST.test(host) || TEST_FILE.test(path);
}

/** Names in code start as Waybill's tokens do. Random letters come in both cases, and spell no words. */
function isName(text: string): boolean {
  return !/[a-z]/.test(text) || !/[A-Z]/.test(text) || text.replace(WORD_OR_JOINT, "").length <= 2;
}
