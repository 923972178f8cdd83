"""Git, made independent of the owner's display and merge settings and safe to be killed around."""

from engine.gateways.git.commands import GitError
from engine.gateways.git.repository import Commit, Repository
from engine.gateways.git.worktree import Conflict, Worktree

__all__ = ["Commit", "Conflict", "GitError", "Repository", "Worktree"]
