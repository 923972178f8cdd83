"""A program that sends the alert on its stdin to the URL in its environment.

Apprise takes most of a second to import and logs parts of URLs, so it gets a process of its own
whose output nobody keeps. The exit status is all that comes back.
"""

import json
import os
import sys

URL_VARIABLE = "FOUNDRY_ALERT_URL"
UNUSABLE_URL = 78
UNDELIVERED = 69

_TONES = {"failure": "failure", "outage": "failure", "question": "warning", "cap": "warning"}


def main() -> int:
    from apprise import Apprise

    alert = json.load(sys.stdin.buffer)
    service = Apprise.instantiate(os.environ[URL_VARIABLE])
    if service is None:
        return UNUSABLE_URL
    # Some services refuse a long message outright, and count the title as part of it.
    room = service.body_maxlen - len(alert["title"]) - len("\r\n")
    sent = Apprise(service).notify(
        title=alert["title"],
        body=alert["body"][: max(room, 1)],
        notify_type=_TONES.get(alert["topic"], "info"),
        body_format="text",
    )
    return 0 if sent else UNDELIVERED


if __name__ == "__main__":
    sys.exit(main())
