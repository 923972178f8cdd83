from pathlib import Path

import pytest

from engine.gateways.forges import Post, marker_in, postable, postable_title

UNSEEN = "\N{ZERO WIDTH SPACE}"


@pytest.mark.parametrize(
    ("words", "posted"),
    [
        ("Call `parse(a_b)` *first*", r"Call `parse(a_b)` \*first\*"),
        ("Ask @octocat, `@acme/team`", f"Ask @{UNSEEN}octocat, `@{UNSEEN}acme/team`"),
        ("Done\n  /merge", f"Done\n{UNSEEN}/merge"),
        ("It said:\n```text\nFAILED a\n```\nso", "It said:\n(Output left out.)\nso"),
        ("It said:\n~~~\nFAILED, and no end", "It said:\n(Output left out.)"),
        ("See /tmp/my work/src/a.py:3", "See src/a.py:3"),
        (
            "In /tmp/x/a.log, ~/notes and file:///etc/x",
            "In (a local path), (a local path) and (a local path)",
        ),
        (
            "GET /api/users at https://example.com/tmp/a",
            "GET /api/users at https://example.com/tmp/a",
        ),
        ("![x](https://example.com/x) <img>", r"!\[x\](https://example.com/x) \<img\>"),
        ("\x1b[31mred\x1b[0m", "red"),
        ("Use ghp_" + "a1B2" * 9, "(Left out, because it holds a GitHub token.)"),
    ],
)
def test_an_agents_words_are_made_safe_to_post(words, posted):
    assert postable(words, Path("/tmp/my work")) == posted


def test_a_title_stays_plain_text_and_names_nobody():
    said = "Pin a_b@2 in /tmp/my work/a.py and ~/notes for @ada"
    posted = f"Pin a_b@2 in a.py and (a local path) for @{UNSEEN}ada"
    assert postable_title(said, Path("/tmp/my work")) == posted


def test_only_foundrys_own_last_line_is_a_marker():
    post = Post("item started", "Started.")

    assert (
        marker_in(post.body) == marker_in(post.body.replace("\n", "\r\n") + "\r\n") == post.marker
    )
    assert marker_in(Post("item ended", "Started.").body) != post.marker
    assert marker_in("\n".join(f"> {line}" for line in post.body.splitlines())) is None
    assert marker_in(postable(post.body)) is None
