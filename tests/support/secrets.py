"""Made-up secrets in the formats that real ones have, and the settings in which transcripts show them."""

import base64
import json
import string

ALNUM = string.ascii_letters + string.digits
URLSAFE, UPPER, HEX = ALNUM + "-_", string.ascii_uppercase + "234567", "0123456789abcdef"

# A prefix, an alphabet and a length. They are put together at run time, so that no scanner takes this file for a leak.
PREFIXED = {
    "OpenAI project": ("sk-proj-", URLSAFE, 156),
    "OpenAI legacy": ("sk-", ALNUM, 48),
    "Anthropic": ("sk-ant-api03-", URLSAFE, 95),
    "OpenRouter": ("sk-or-v1-", HEX, 64),
    "GitHub classic": ("ghp_", ALNUM, 36),
    "GitHub app": ("ghs_", ALNUM, 36),
    "GitHub fine-grained": ("github_pat_", ALNUM + "_", 82),
    "GitLab": ("glpat-", URLSAFE, 20),
    "AWS key id": ("AKIA", UPPER, 16),
    "Google API": ("AIza", URLSAFE, 35),
    "Google OAuth client": ("GOCSPX-", URLSAFE, 28),
    "Google access": ("ya29.", URLSAFE, 120),
    "Slack bot": ("xoxb-1234567890-1234567890123-", ALNUM, 24),
    "Stripe": ("sk_live_", ALNUM, 24),
    "Stripe webhook": ("whsec_", ALNUM, 32),
    "npm": ("npm_", ALNUM, 36),
    "PyPI": ("pypi-AgEIcHlwaS5vcmc", URLSAFE, 120),
    "Hugging Face": ("hf_", string.ascii_letters, 34),
    "Groq": ("gsk_", ALNUM, 52),
    "xAI": ("xai-", ALNUM, 80),
    "DigitalOcean": ("dop_v1_", HEX, 64),
    "Shopify": ("shpat_", HEX, 32),
    "Docker": ("dckr_pat_", URLSAFE, 27),
    "Vault": ("hvs.", URLSAFE, 90),
    "SendGrid": ("SG." + "a1" * 11 + ".", URLSAFE, 43),
    "Telegram": ("123456789:AA", URLSAFE, 33),
    "age": ("AGE-SECRET-KEY-1", UPPER, 58),
    "Databricks": ("dapi", HEX, 32),
    "Linear": ("lin_api_", ALNUM, 40),
    "JWT": ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.", URLSAFE, 43),
}
SETTINGS = [
    "{}",
    "use {} for now",
    "export X={}",
    '{{"value": "{}"}}',
    "first\\n{}\\nlast",
    "https://h.example/?v={}&a=1",
    "\x1b[32m{}\x1b[0m",
    '{{"out": "\\u001b[1;32m{}\\u001b[0m"}}',
    "[32m{}[0m",
    "-{}",
    "+{}",
    "     7→{}",
    "notes.txt-12-{}",
    "<code>{}</code>",
    "_{}_",
    "next=%2Fa%3Fv%3D{}",
    "これは{}です",
]

# Secrets without a prefix are known by what stands beside them.
NAMED = {
    "AWS secret": ("aws_secret_access_key = {}", ALNUM + "+/", 40),
    "environment": ("DATADOG_API_KEY={}", HEX, 32),
    "JSON": ('{{"client_secret": "{}"}}', URLSAFE, 40),
    "escaped JSON": ('{{\\"apiKey\\":\\"{}\\"}}', ALNUM, 32),
    "YAML": ("  auth_token: {}", HEX, 32),
    "flag": ("deploy --token {} --prod", ALNUM, 24),
    "bearer": ("curl -H 'Authorization: Bearer {}'", URLSAFE, 40),
    "basic": ("Authorization: Basic {}", ALNUM, 28),
    "header": ("x-api-key: {}", ALNUM, 40),
    "Azure": ("AccountName=a;AccountKey={}==;EndpointSuffix=b", ALNUM + "+/", 86),
    "password": ("DB_PASSWORD=7{}", ALNUM + "!#", 11),
    "quoted password": ('password = "x1{}"', ALNUM, 10),
    "database URL": ("postgres://app:{}@db.internal:5432/app", ALNUM, 16),
    "short name": ("DB_PASS={}", ALNUM, 20),
    "vendor's key": ("HEROKU_KEY={}", HEX, 32),
    "site's secret": ("WEBSITE_SECRET={}", HEX, 32),
    "primary key": ('"primaryKey": "{}=="', ALNUM, 86),
    "suffix": ("API_KEY_PROD={}", ALNUM, 32),
    "subscript": ('os.environ["API_KEY"] = "{}"', ALNUM, 32),
    "default": ('os.getenv("API_TOKEN", "{}")', HEX, 32),
    "fallback": ('process.env.JWT_SECRET || "{}"', HEX, 32),
    "typed": ('const API_KEY: &str = "{}";', HEX, 32),
    "setter": ('client.setApiKey("{}")', HEX, 32),
    "arguments": ('["deploy", "--api-key", "{}"]', HEX, 32),
    "token header": ("Authorization: token {}", HEX, 40),
    "bare header": ("Authorization: {}", ALNUM, 32),
    "query": ("https://h.example/v1?key={}&q=1", HEX, 32),
    "signed URL": ("https://h.example/a?se=2026&sig={}", ALNUM, 44),
    "user in a URL": ("https://{}@git.example/a.git", HEX, 40),
    "@ in a URL": ("amqp://app:p@{}@mq.internal", ALNUM, 12),
    "cookie": ("Cookie: theme=dark; sid={}; a=1", ALNUM, 32),
    "curl": ("curl -sS -H 'Accept: a/b' \\\n  -u admin:{} https://h.example", ALNUM, 14),
    "curl's long flag": ("curl https://h.example --user 'admin:{}'", ALNUM + "!&", 14),
    "mysql": ("mysqldump -u root -p{} shop", ALNUM, 14),
    "sshpass": ("sshpass -p '{}' ssh host", ALNUM, 14),
    "docker": ("docker login -u ann -p {} registry.internal", ALNUM, 14),
    "redis": ("redis-cli -h cache -a {} ping", ALNUM, 14),
    "password flag": ("psql --password 4{}", ALNUM, 12),
    "SQL": ("CREATE USER a IDENTIFIED BY '4{}';", ALNUM, 12),
    "netrc": ("machine h.example login ann password 4{}", ALNUM, 12),
    "connection string": ("Server=db;Pwd=4{};Encrypt=true", ALNUM, 12),
    "requests": ('get(url, auth=("ann", "{}"))', ALNUM, 12),
    "npmrc": ("//registry.example/:_authToken={}", HEX, 36),
    "docker's settings": ('"auth": "{}=="', ALNUM, 30),
    "element": ("<password>4{}</password>", ALNUM, 12),
    "attribute": ('<add key="ApiKey" value="{}"/>', HEX, 32),
    "property list": ("<key>API_KEY</key>\n\t<string>{}</string>", ALNUM, 32),
    "escaped HTML": ("&quot;token&quot;: &quot;{}&quot;", HEX, 32),
    "highlighted": ('<span class="n">token</span><span class="o">=</span><span class="s">{}</span>', HEX, 32),
    "Markdown": ("**API key:** `{}`", HEX, 32),
    "table": ("| API key | {} |", HEX, 32),
    "box": ("│ secret │ {} │", ALNUM, 32),
    "Kubernetes": ("    41→  - name: API_TOKEN\n    42→    value: {}", HEX, 32),
    "name and value": ('{{"name": "DB_PASSWORD", "value": "4{}"}}', ALNUM, 12),
    "jq": ('\x1b[34;1m"token"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"{}"\x1b[0m', HEX, 32),
    "grep": ("API_\x1b[01;31m\x1b[KKEY\x1b[m\x1b[K={}", HEX, 32),
    "said": ("My database password is 4{}.", ALNUM, 12),
    "said of something": ("The API key for the staging server is {}, I think", HEX, 32),
    "said in passing": ("use password=4{} for now", ALNUM, 12),
    "said on the next line": ("Here's my token:\n\n{}", ALNUM, 32),
    "said without a verb": ("try api key {} instead", HEX, 32),
    "said at a distance": ("I rotated the key, the new one is {}", HEX, 32),
    "said briefly": ("pw is x4{}", ALNUM, 12),
    "block of YAML": ("api_key: >-\n  {}", HEX, 32),
    "element with attributes": ('<token type="x">{}</token>', HEX, 32),
    "key as the user": ("curl -u {}: https://h.example", HEX, 32),
    "mysql's variable": ("MYSQL_PWD={}", ALNUM, 12),
    "said first": ("Use 4{} as the password.", ALNUM, 12),
    "changed": ("I changed the password to 4{}!", ALNUM, 12),
    "said in Chinese": ("我的密码是4{}，谢谢", ALNUM, 12),
    "with its key id": ("ann,AKIA" + "B2" * 8 + ",{}", ALNUM + "+/", 40),
    "unknown prefix": ("acme_{}", ALNUM, 40),
    "unknown prefix of a key": ("acme_api_{}", HEX, 32),
    "Slack webhook": ("https://hooks.slack.com/services/T0000000000/B0000000000/{}", ALNUM, 24),
}


def samples(random):
    """A format's name, a text, and the part of it that must not be left."""

    def draw(alphabet, length):
        return "".join(random.choices(alphabet, k=length))

    for name, (prefix, alphabet, length) in PREFIXED.items():
        for setting in SETTINGS:
            body = draw(alphabet, length)
            yield name, setting.format(prefix + body), body[-12:]
    for name, (setting, alphabet, length) in NAMED.items():
        body = draw(alphabet, length)
        yield name, setting.format(body), body[-10:]
    body = base64.encodebytes(random.randbytes(300)).decode()
    for kind in ("", "RSA ", "OPENSSH "):
        block = f"-----BEGIN {kind}PRIVATE KEY-----\n{body}-----END {kind}PRIVATE KEY-----"
        yield "private key", block, body[-20:-2]
        yield "private key", json.dumps({"private_key": block}), body[-20:-2]
    lines = block.split("\n")
    for form in ("{n:6}→{line}", "{n:6}\t{line}", "-{line}", "+{line}", "keys/a.pem:{n}:{line}", '    "{line}\\n" +'):
        for part in (lines, lines[:3], lines[-4:]):  # as `cat`, `head` and `tail` show it
            text = "\n".join(form.format(n=n, line=line) for n, line in enumerate(part, 1))
            yield from (("private key", text, line[:12]) for line in part if "-" not in line)
