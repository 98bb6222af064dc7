from tests.hub.fixtures import hub, unchecked  # noqa: F401
