import inspect

import pytest

from evaldeco import Dataset, EvaldecoError, dataset
from evaldeco.datasets import read_rows
from evaldeco.datasets.async_rows import private_loop
from evaldeco.dsl.row import Row


def any_task(anything): ...


@pytest.fixture
def stream():
    """The rows of a source, as a run would ask for them."""
    with private_loop() as wait:

        def stream(source, task=any_task, **options):
            signature = inspect.signature(task)
            part = source if isinstance(source, Dataset) else dataset(source, **options)
            return read_rows(part, signature.parameters, wait, signature.return_annotation)

        yield stream


@pytest.fixture
def read(stream):
    return lambda *args, **options: [Row(*row[:4]) for row in stream(*args, **options)]


@pytest.fixture
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(EvaldecoError) as caught:
            read(*args, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def save(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save
