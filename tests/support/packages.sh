# Sourced by the scripts that prepare a machine for tests.

install_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [[ "$EUID" == 0 ]] || as_root=(sudo -n "${as_root[@]}")
    # Two suites may be getting ready at once, and apt fails rather than wait for its lists.
    "${as_root[@]}" flock /var/lib/apt sh -c 'apt-get update -qq && apt-get install -qq -y "$@"' sh "$@" ||
        { echo "These tests need: $*. Install that and try again." >&2; exit 1; }
}
