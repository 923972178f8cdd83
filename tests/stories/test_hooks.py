"""Hooks and signing bind the commit that lands, and can never lose the work."""

QUICK = {"FOUNDRY_GATE_TIMEOUT_SCALE": "0.01"}


def test_a_failing_hook_preserves_the_work_and_its_output_is_the_reason(world, repo):
    repo.hook("pre-commit", "echo 'no trailing spaces, please' >&2; exit 1")
    world.agent("echo hello > greeting.txt")
    item = world.task(code=3)
    assert (item["state"], item["land_blocked"]) == ("preserved", "git_failed")
    assert "no trailing spaces, please" in item["reason"]
    assert repo.show("greeting.txt", item["preservation_ref"]) == "hello"
    assert repo.subjects() == ["Start"]


def test_what_a_hook_rewrites_is_what_is_gated_reviewed_and_landed(world):
    gate = {"name": "loud", "command": "grep -q HELLO greeting.txt", "required": True}
    repo = world.project("app", gates=[gate])
    repo.hook("pre-commit", "grep -q HELLO greeting.txt || { echo HELLO > greeting.txt; exit 1; }")
    repo.hook("commit-msg", 'echo "Ticket: 7" >> "$1"')
    world.agent("echo hello > greeting.txt")
    item = world.task()
    assert repo.show("greeting.txt") == "HELLO"
    assert "+HELLO" in world.prompt(item["id"], "review")
    assert repo.git("log", "-1", "--format=%B").endswith("Ticket: 7")


def test_a_signing_program_that_never_returns_is_ended_and_the_work_is_kept(world, repo):
    signer = world.root / "signer"
    signer.write_text("#!/bin/sh\ntrap '' TERM; exec sleep 1000\n")
    signer.chmod(0o755)
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "gpg.program", signer)
    world.agent("echo hello > greeting.txt")
    item = world.task(code=3, env=QUICK)
    assert (item["state"], item["land_blocked"]) == ("preserved", "git_failed")
    assert "timed out" in item["reason"]
    assert repo.show("greeting.txt", item["preservation_ref"]) == "hello"
    world.quiet()


def test_the_landing_commit_is_signed_when_the_owner_signs(world, repo):
    signer = world.root / "signer"
    signer.write_text(
        "#!/bin/sh\ncat > /dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "gpg.program", signer)
    world.task()
    assert "gpgsig -----BEGIN PGP SIGNATURE-----" in repo.git("cat-file", "commit", "main")


def test_a_hook_that_wants_a_terminal_fails_rather_than_waits(world, repo):
    repo.hook("pre-commit", "read answer < /dev/tty")
    assert "/dev/tty" in world.task(code=3)["reason"]


def test_a_hook_that_adds_everything_cannot_land_a_copied_secret(world):
    repo = world.project("app", copy=[".env"])
    repo.write({".env": "SECRET=1"})
    repo.hook("pre-commit", "git add -A")
    item = world.task(code=3)
    assert "a hook added .env" in item["reason"]
    assert ".env" not in repo.files(item["preservation_ref"])
