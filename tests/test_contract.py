import pytest

import coldrank as cr
from coldrank.retrieval.registry import BUILT_IN
from coldrank.testing import CHECKS, check_model


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", BUILT_IN)
def test_contract(name, check):
    check_model(name, only=[check])


@pytest.mark.parametrize("name", BUILT_IN)
def test_name_class_and_spelling_agree(name):
    model = cr.model(name)
    assert str(model) == model.name == name
    assert getattr(cr, type(model).__name__)() == model
