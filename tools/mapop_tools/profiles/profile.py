"""A fitted description of a panel."""

from typing import Any

Profile = Any


def as_profile(profile: Any) -> Any:
    return profile
