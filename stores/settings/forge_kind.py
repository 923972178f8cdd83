"""The forges that Foundry knows. Workers import this too, so it needs no library."""

from enum import StrEnum


class ForgeKind(StrEnum):
    GITHUB = "github"
    GITEA = "gitea"
    GITLAB = "gitlab"

    @property
    def label(self) -> str:
        return {"github": "GitHub", "gitea": "Gitea", "gitlab": "GitLab"}[self]

    @property
    def usual_token_variables(self) -> tuple[str, ...]:
        """The first is the one that is read, unless gh reads them or the project names another."""
        if self is ForgeKind.GITHUB:
            return ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
        return (f"{self.upper()}_TOKEN",)
