"""Secrets that nobody issued, put together at run time so that no commit holds one."""

import base64
import random
import string

_LETTERS = string.ascii_letters + string.digits


def noise(length, alphabet=_LETTERS, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def private_key(kind="RSA ", seed=0):
    body = base64.encodebytes(random.Random(seed).randbytes(400)).decode()
    label = f"{kind}PRIVATE" + " KEY-----\n"
    return f"-----BEGIN {label}{body}-----END {label}"


ANTHROPIC = "sk-ant-" + f"api03-{noise(93)}AA"
AWS = "AKIA" + noise(16, string.ascii_uppercase + "234567")
GITHUB = "ghp_" + noise(36)
OPENAI = "sk-" + noise(20) + "T3Blbk" + "FJ" + noise(20, seed=1)
