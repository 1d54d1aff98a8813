import json

import pytest

from robotrial.importers import read_results


@pytest.fixture
def read(tmp_path):
    """Write text, bytes or JSON to a file, and import it."""

    def read(content, name="trials.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_results(path, **options)

    return read
