// The secrets that secretlint's rules miss. Its releases for Node 20 lack some services, and know only some forms of others.

export interface SecretRule {
  /** The same as secretlint's, where it has a rule for the service. */
  name: string;
  /** The secret is the first group, or else the whole match. */
  pattern: RegExp;
}

/** A token stands alone: the same letters inside a longer run of base64 are chance. */
const token = (name: string, { source }: RegExp): SecretRule => ({
  name,
  pattern: new RegExp(String.raw`(?<![\w-])(?:${source})(?![\w-])`, "g"),
});

/** A value that only its label gives away, in JSON, YAML, code or a file of variables. */
const labelled = (name: string, label: RegExp, value: RegExp): SecretRule => ({
  name,
  pattern: new RegExp(
    String.raw`(?:${label.source})[\\"' \t]{0,8}(?:=>|[:=])[\\"' \t]{0,40}(${value.source})(?![\w+/-])`,
    "gi",
  ),
});

const SEALED = /scrypt-17-8-1\+aes-256-gcm/.source;
/** What may come between the lines of a key: line ends, their escapes, and the quotes and signs that join strings. */
const BREAK = /(?:[\s"',+#>*]|\\{1,2}[rn]|\\(?=\s))/.source;
const PEM_HEADER = /[A-Z][\w-]{1,20}: [^\r\n\\]{1,100}(?=[\r\n\\])/.source;

export const RULES: readonly SecretRule[] = [
  token("waybill-token", /wb_[\w-]{32}/),
  token("waybill-run-token", /wbr_[\w-]{32}/),
  token("waybill-claim-token", /ct_[\w-]{32,64}/),
  token("waybill-invitation", /inv_[\w-]{32}/),
  labelled("waybill-key", /\bprivate_key/, /[\w-]{43}/),
  // A sealed key is only as strong as its passphrase, which whoever has the file can guess at for ever.
  labelled(
    "waybill-key",
    new RegExp(`ciphertext(?:(?<=${SEALED}[^{}]{0,400})|(?=[^{}]{0,400}${SEALED}))`),
    /[\w-]{43}/,
  ),
  token("webhook-secret", /whsec_[A-Za-z0-9+/]{32,128}/),

  {
    name: "privatekey",
    pattern: new RegExp(
      `-{4,5} ?BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}(?:${BREAK}{1,80}${PEM_HEADER}){0,4}` +
        `${BREAK}{0,80}([A-Za-z0-9/][A-Za-z0-9+/]{59,}(?:${BREAK}{1,80}[A-Za-z0-9/][A-Za-z0-9+/]{15,}){0,4})`,
      "g",
    ),
  },
  // A PEM key in base64, as a kubeconfig or a Kubernetes secret holds it.
  labelled("privatekey", /client-key-data|tls\.key|ssh-privatekey/, /LS0tLS1CRUdJTi[A-Za-z0-9+/]{100,}/),
  { name: "privatekey", pattern: /Private-Lines: \d{1,3}\r?\n([A-Za-z0-9+/]{40,})/g },
  labelled("privatekey", /"d(?:(?<="kty\\?"[^{}]{0,1600})|(?=[^{}]{0,4000}"kty\\?"))/, /[\w-]{43,}/),
  token("age", /AGE-SECRET-KEY-1[0-9A-Z]{58}/),

  // secretlint looks for these only together with account numbers, which are no secret.
  token("aws", /(?:AKIA|ASIA)[A-Z2-7]{16}/),
  labelled("aws", /secret_?access_?key|aws_?secret_?key/, /[A-Za-z0-9+/]{40}/),
  labelled("azure", /AccountKey|SharedAccessKey/, /[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{86}==/),
  token("azure", /[\w~.-]{3}\dQ~[\w~.-]{31,34}/),
  token("azure", /[A-Za-z0-9]{52}JQQJ9[9DH][A-Za-z0-9]{26}/),
  token("google", /AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{60,}|1\/\/0[\w-]{80,}/),
  token("cloudflare", /cf(?:k|ut|at)_[A-Za-z0-9]{40}[0-9a-f]{8}/),
  token("digitalocean", /do[opr]_v1_[0-9a-f]{64}/),
  token("tailscale", /tskey-[a-z]{2,20}-\w{8,40}-\w{16,60}/),
  token("terraform", /[A-Za-z0-9]{14}\.atlasv1\.[\w-]{60,70}/),
  token("1password", /ops_eyJ[\w+/-]{100,}/),
  token("pulumi", /pul-[0-9a-f]{40}/),
  token("doppler", /dp\.(?:pt|ct|sa|st(?:\.[\w-]{2,35})?)\.[A-Za-z0-9]{40,44}/),

  token("github", /ghs_\d{1,20}_[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}|ghr_[A-Za-z0-9]{76}/),
  token("gitlab", /gl(?:dt|rt|ptt|oas|ft|agent)-[\w-]{20,128}/),
  token("atlassian", /ATATT3[\w-]{170,}/),
  token("pypi", /pypi-Ag(?:EIcHlwaS5vcmc|ENdGVzdC5weXBpLm9yZ)[\w-]{50,}/),
  token("rubygems", /rubygems_[0-9a-f]{48}/),

  token("anthropic", /sk-ant-[a-z]{3,8}\d\d-[\w-]{80,}/),
  token("openai", /sk-(?:proj|svcacct|admin)-[\w-]{20,100}T3BlbkFJ[\w-]{20,}/),
  token("openrouter", /sk-or-v1-[0-9a-f]{64}/),
  token("stripe", /[sr]k_(?:live|test)_[A-Za-z0-9]{24,247}/),
  token("sendgrid", /SG\.[\w-]{22}\.[\w-]{43}/),
  token("sentry", /sntryu_[0-9a-f]{64}|sntrys_eyJ[A-Za-z0-9+/=]{40,400}_[A-Za-z0-9+/]{43}/),
  token("telegram", /(?:bot)?\d{8,10}:AA[\w-]{33}/),
  token("discord", /discord(?:app)?\.com\/api\/webhooks\/\d{17,20}\/[\w-]{60,80}/),

  // secretlint knows few schemes, and no password with a sign in it.
  {
    name: "basicauth",
    pattern:
      /\b(?:https?|rediss?|amqps?|smtps?|mssql|mariadb|(?:postgresql|mysql)\+\w{2,12}):\/\/[\w.%+-]{0,100}:[\w.%+!~*=-]{8,200}@[\w.-]{1,200}/g,
  },
];
