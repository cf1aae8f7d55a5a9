// Every secret here is made when the tests run, so that the repository holds none.
import { createHash, generateKeyPairSync } from "node:crypto";
import { generateKey, newToken } from "../../../src/node/crypto.ts";
import { newIdentity } from "../../../src/node/identity.ts";
import { publicEntry, sealKey } from "../../../src/node/key-file.ts";
import { canonical } from "../../../src/protocol/canonical.ts";

const [UPPER, LOWER, DIGITS] = ["ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789"];
let drawn = 0;
const bytes = (count) => createHash("shake256", { outputLength: count }).update(String(drawn++)).digest();
const from = (letters) => (count) => [...bytes(count)].map((byte) => letters[byte % letters.length]).join("");
const [alnum, hex, digits] = [from(UPPER + LOWER + DIGITS), from(`${DIGITS}abcdef`), from(DIGITS)];
const url64 = (count) => `${from(`${UPPER}${LOWER}${DIGITS}_-`)(count - 1)}${alnum(1)}`;
const base64 = (count) => bytes(count).toString("base64");
const json = (value) => JSON.stringify(value, null, 2);
const armour = (label, body) => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`;
const wrapped = (start, count) => (start + base64(count)).match(/.{1,64}/g).join("\n");
const login = (scheme, user, password, host) => `${scheme}://${user}:${password}@${host}`;

const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
const ec = generateKeyPairSync("ec", { namedCurve: "P-256" });
const ed = generateKeyPairSync("ed25519");
const pem = ({ privateKey }, type, more = {}) => privateKey.export({ format: "pem", type, ...more });
const LOCKED = { cipher: "aes-128-cbc", passphrase: "open sesame" };
const key = generateKey("owner");
const sealed = sealKey(key, "correct horse battery");
const identity = newIdentity({
  name: "builder",
  role: "agent",
  url: "http://127.0.0.1",
  broker: "b",
  passphrase: undefined,
});

/** The kind, the rule that must name it, the text, and the file if its name matters. */
export const SECRETS = [
  ["an identity file", "waybill-token", json(identity)],
  ["an identity file without its token", "waybill-key", json({ ...identity, token: "" })],
  ["a key file", "waybill-key", json(key)],
  ["a key file inside a string", "waybill-key", JSON.stringify(JSON.stringify(key))],
  ["a sealed key file", "waybill-key", json(sealed)],
  ["a sealed key file with sorted members", "waybill-key", canonical(sealed)],
  ["a bearer token", "waybill-token", `Authorization: Bearer ${newToken("wb")}`],
  ["a claim token", "waybill-claim-token", `WAYBILL_CLAIM_TOKEN=${newToken("ct")}`],
  [
    "a claim token in a URL",
    "waybill-claim-token",
    login("http", "claim", newToken("ct"), "127.0.0.1:7420/git"),
  ],
  ["an invitation code", "waybill-invitation", `waybill join ${newToken("inv")} --url https://broker`],
  ["a webhook secret", "webhook-secret", `whsec_${base64(32)}`],

  ["an RSA key", "privatekey", pem(rsa, "pkcs1")],
  ["an RSA key in PKCS 8", "privatekey", pem(rsa, "pkcs8")],
  ["an EC key", "privatekey", pem(ec, "sec1")],
  ["an Ed25519 key", "privatekey", pem(ed, "pkcs8")],
  ["an Ed25519 key with CRLF", "privatekey", pem(ed, "pkcs8").replaceAll("\n", "\r\n")],
  ["an Ed25519 key in a string", "privatekey", JSON.stringify(pem(ed, "pkcs8"))],
  [
    "an EC key in joined strings",
    "privatekey",
    pem(ec, "sec1")
      .split("\n")
      .map((line) => `"${line}\\n"`)
      .join(" +\n    "),
  ],
  ["an encrypted key", "privatekey", pem(ec, "pkcs8", LOCKED)],
  ["an encrypted key with headers", "privatekey", pem(rsa, "pkcs1", LOCKED)],
  ["an OpenSSH key", "privatekey", armour("OPENSSH PRIVATE KEY", wrapped("b3BlbnNzaC1rZXktdjEA", 300))],
  [
    "a PGP key",
    "privatekey",
    armour("PGP PRIVATE KEY BLOCK", `Version: GnuPG v2\n\n${wrapped("lQOY", 900)}`),
  ],
  ["a PuTTY key", "privatekey", `Private-Lines: 1\n${base64(36)}`],
  ["a JSON Web Key", "privatekey", json(ed.privateKey.export({ format: "jwk" }))],
  ["an RSA JSON Web Key", "privatekey", json(rsa.privateKey.export({ format: "jwk" }))],
  ["a kubeconfig's key", "privatekey", `client-key-data: ${btoa(pem(ec, "sec1"))}`],
  [
    "a Google service account",
    "privatekey",
    json({ private_key_id: hex(40), private_key: pem(rsa, "pkcs8") }),
  ],
  ["an age key", "age", `AGE-SECRET-KEY-1${from(UPPER + DIGITS)(58)}`],

  ["an AWS key id", "aws", `AKIA${from(`${UPPER}234567`)(16)}`],
  ["an AWS secret key", "aws", `aws_secret_access_key = ${alnum(40)}`],
  ["an AWS secret key that ends in a sign", "aws", `secretAccessKey: "${alnum(39)}/"`],
  [
    "an Azure storage key",
    "azure",
    `AccountName=shop;AccountKey=${base64(64)};EndpointSuffix=core.windows.net`,
  ],
  ["an Azure Service Bus key", "azure", `SharedAccessKeyName=send;SharedAccessKey=${base64(32)}`],
  ["an Azure client secret", "azure", `${alnum(3)}8Q~${alnum(34)}`],
  ["an Azure AI or DevOps key", "azure", `${alnum(52)}JQQJ99${alnum(26)}`],
  ["a Google API key", "google", `?key=AIza${url64(35)}&v=3`],
  ["a Google client secret", "google", `GOCSPX-${url64(28)}`],
  ["a Google access token", "google", `ya29.${url64(160)}`],
  ["a Google refresh token", "google", `1//0${url64(99)}`],
  ["a Cloudflare token", "cloudflare", `cfut_${alnum(40)}${hex(8)}`],
  ["a DigitalOcean token", "digitalocean", `dop_v1_${hex(64)}`],
  ["a Tailscale key", "tailscale", `tskey-auth-${alnum(12)}-${alnum(32)}`],
  ["a Terraform token", "terraform", `${alnum(14)}.atlasv1.${alnum(67)}`],
  ["a Pulumi token", "pulumi", `pul-${hex(40)}`],
  ["a Doppler token", "doppler", `dp.st.prd.${alnum(43)}`],
  ["a Vault token", "hashicorp-vault", `hvs.${url64(95)}`],
  ["a Vercel token", "vercel", `vcp_${alnum(56)}`],
  ["a Databricks token", "databricks", `dapi${hex(32)}`],
  ["a Grafana token", "grafana", `glsa_${alnum(32)}_${hex(8)}`],
  ["a 1Password token", "1password", `ops_${btoa(`{"secretKey":"${alnum(101)}"}`)}`],

  ["a GitHub token", "github", `ghp_${alnum(36)}`],
  ["a fine-grained GitHub token", "github", `github_pat_${alnum(22)}_${alnum(59)}`],
  ["a GitHub installation token", "github", `ghs_${alnum(36)}`],
  [
    "a GitHub installation token of the long form",
    "github",
    `ghs_${digits(7)}_eyJ${url64(33)}.eyJ${url64(300)}.${url64(86)}`,
  ],
  ["a GitLab token", "gitlab", `glpat-${url64(20)}`],
  ["a GitLab runner token", "gitlab", `glrt-${url64(20)}`],
  ["an Atlassian token", "atlassian", `ATATT3${url64(177)}=${hex(8)}`],
  ["an npm token", "npm", `npm_${alnum(36)}`],
  ["a registry's token in .npmrc", "npm", `//npm.example.com/:_authToken=${alnum(30)}`, "web/.npmrc"],
  ["a PyPI token", "pypi", `pypi-AgEIcHlwaS5vcmc${url64(150)}`],
  ["a RubyGems key", "rubygems", `rubygems_${hex(48)}`],
  ["a Docker token", "docker", `dckr_pat_${url64(27)}`],

  ["an Anthropic key", "anthropic", `sk-ant-api03-${url64(93)}AA`],
  ["an Anthropic OAuth token", "anthropic", `sk-ant-oat01-${url64(95)}`],
  ["an Anthropic admin key", "anthropic", `sk-ant-admin01-${url64(93)}AA`],
  ["an OpenAI key", "openai", `sk-proj-${url64(74)}T3BlbkFJ${url64(74)}`],
  ["an OpenAI key that ends in a dash", "openai", `sk-proj-${url64(74)}T3BlbkFJ${url64(73)}-`],
  ["an OpenRouter key", "openrouter", `sk-or-v1-${hex(64)}`],
  ["a Groq key", "groq", `gsk_${alnum(52)}`],
  ["a Hugging Face token", "huggingface", `hf_${from(UPPER + LOWER)(34)}`],
  ["a Stripe key", "stripe", `sk_live_${alnum(99)}`],
  ["a restricted Stripe key", "stripe", `rk_live_${alnum(24)}`],
  ["a Shopify token", "shopify", `shpat_${hex(32)}`],
  ["a SendGrid key", "sendgrid", `SG.${alnum(22)}.${alnum(43)}`],
  ["a SendGrid key with dashes", "sendgrid", `SG.${alnum(10)}-${alnum(11)}.${alnum(20)}-${alnum(22)}`],
  ["a Slack token", "slack", `xoxb-${digits(12)}-${digits(13)}-${alnum(24)}`],
  ["a Slack webhook", "slack", `https://hooks.slack.com/services/T${digits(8)}/B${digits(8)}/${alnum(24)}`],
  ["a Discord webhook", "discord", `https://discord.com/api/webhooks/${digits(19)}/${url64(68)}`],
  ["a Telegram token", "telegram", `${digits(10)}:AA${url64(33)}`],
  ["a Sentry token", "sentry", `sntryu_${hex(64)}`],
  ["a Linear key", "linear", `lin_api_${alnum(40)}`],
  ["a Notion token", "notion", `ntn_${digits(11)}${alnum(35)}`],
  ["a Figma token", "figma", `figd_${alnum(40)}`],

  ["a password in a URL", "basicauth", login("https", "deploy", alnum(16), "git.shop.io/a.git")],
  ["a Redis URL", "basicauth", login("rediss", "", `${alnum(12)}%21`, "cache.shop.io:6380")],
  ["a PostgreSQL URL", "database-connection-string", login("postgres", "app", alnum(16), "db.shop.io/app")],
  ["a MySQL URL", "database-connection-string", login("mysql", "app", alnum(16), "db.shop.io/app")],
  ["a MongoDB URL", "database-connection-string", login("mongodb+srv", "app", alnum(16), "db.shop.io")],
];

export const DOUBTFUL = [
  ["a password of words", login("https", "admin", "correct-horse-battery", "shop.io")],
  ["a short password", login("postgres", "app", "s3cr3t99", "db.shop.io/app")],
  ["a password for an example's host", login("https", "deploy", alnum(16), "api.example.org")],
  ["a password for a container", login("postgres", "app", alnum(16), "db:5432/app")],
  ["a password in a test", login("https", "deploy", alnum(16), "shop.io"), "src/url_test.go"],
];

export const LOOK_ALIKES = [
  ["a database in a compose file", login("postgres", "postgres", "postgres", "db/app"), "compose.yml"],
  ["a public entry", json(publicEntry(key))],
  ["a signature and a digest", json({ sig: bytes(64).toString("base64url"), prev: `sha256:${hex(64)}` })],
  ["a PEM public key", rsa.publicKey.export({ format: "pem", type: "spki" })],
  ["a public JSON Web Key", json(ec.publicKey.export({ format: "jwk" }))],
  ["a certificate", armour("CERTIFICATE", wrapped("MIID", 800))],
  ["an SSH public key", `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5${base64(36)} me@laptop`],
  ["a PGP public key", armour("PGP PUBLIC KEY BLOCK", wrapped("mQEN", 600))],
  ["an age recipient", `age1${from(LOWER + DIGITS)(58)}`],
  ["a publishable Stripe key", `pk_live_${alnum(99)}`],
  ["a commit and a UUID", `${hex(40)} ${[8, 4, 4, 4, 12].map(hex).join("-")}`],
  ["an image's digest", `FROM node@sha256:${hex(64)}`],
  ["a lock file", json({ integrity: `sha512-${base64(64)}` }), "package-lock.json"],
  ["go.sum", `golang.org/x/text v0.14.0 h1:${base64(32)}`],
  ["a picture in a stylesheet", `url(data:image/png;base64,${base64(60_000)})`],
  ["a long run of base64url", bytes(60_000).toString("base64url")],
  ["an AWS account and role", `account_id = "${digits(12)}" arn:aws:iam::${digits(12)}:role/deploy`],
  [
    "AWS's own examples",
    "AKIAIOSFODNN7EXAMPLE aws_secret_access_key=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
  ],
  [
    "tokens crossed out",
    ["ghp_", "wb_", "sk_live_", "whsec_", "glpat-"].map((start) => start + "x".repeat(36)).join(" "),
  ],
  ["tokens cut short", "wb_... ct_… sk-ant-api03-... whsec_<base64> xoxb-your-bot-token"],
  ["a key's frame", armour("PRIVATE KEY", "...")],
  ["code that reads a key", `if (text.startsWith("-----BEGIN RSA PRIVATE KEY-----")) return parse(text);`],
  ["a key file's shape", json({ ...key, private_key: "<32 bytes in base64url>" })],
  ["somebody else's ciphertext", json({ ciphertext: url64(43) })],
  ["names in code", "ct_compare_two_buffers_in_constant_time wb_ReadWorkbookFromTheSharedDriveV2"],
  ["an invoice's id", `inv_${hex(32)}`],
  ["a token from a variable", "//registry.npmjs.org/:_authToken=$NPM_TOKEN", ".npmrc"],
  ["a password from a variable", login("postgres", "app", "$DB_PASSWORD", "db.shop.io/app")],
  [
    "a password to fill in",
    `${login("https", "user", "pass", "example.com")} ${login("mysql", "app", "<password>", "db")}`,
  ],
  ["a database for tests", login("postgres", "postgres", "postgres", "localhost:5432/test")],
  ["addresses with no password", "ssh://git@github.com:22/a/b.git https://cdn.io:8443/react@19/index.js"],
];
