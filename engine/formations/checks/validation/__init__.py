"""Running a project's gates on trunk as it stands, and tidying up if they pass."""
