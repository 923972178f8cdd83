"""GitLab, through its REST API. A merge request is a pull request here."""
