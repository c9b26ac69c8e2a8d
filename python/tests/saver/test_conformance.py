import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import Capability

from cairn_checkpoints.langgraph import CairnSaver


@pytest.mark.parametrize("capability", [capability.value for capability in Capability])
async def test_langgraphs_conformance_suite(server, token, capability):
    @checkpointer_test(name="CairnSaver")
    async def saver():
        async with CairnSaver(url=server.url, token=token) as made:
            yield made

    result = (await validate(saver, capabilities={capability})).results[capability]
    assert (result.failures, result.passed, result.tests_skipped) == ([], True, 0)
    assert result.tests_passed > 0
