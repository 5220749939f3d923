"""Which column is the score, the label, and each id. A role is guessed only where the file leaves one reading."""

from verdet.trials.roles.named import ID_ROLES, Roles, named_roles, usual_column
from verdet.trials.roles.settling import settle_roles

__all__ = ["ID_ROLES", "Roles", "named_roles", "settle_roles", "usual_column"]
