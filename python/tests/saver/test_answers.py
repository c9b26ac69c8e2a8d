"""Of two answers to a waiting thread, only one runs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from cairn_checkpoints import HeadMovedError
from graphs import Log, logs, steps, thread


@pytest.mark.parametrize(("by_id", "durability"), [(False, "async"), (True, "async"), (False, "exit")])
def test_a_second_answer_is_refused_before_its_node_runs(saver, new_saver, by_id, durability):
    refunds = []

    def refund(_):
        refunds.append(interrupt("Refund?"))
        if len(refunds) == 1:
            # By the time the first saver has read again, it has decided whether its run uses the lease.
            for other in (new_saver(), saver, new_saver()):
                with ThreadPoolExecutor(1) as pool, pytest.raises(HeadMovedError, match="Another run is answering"):
                    pool.submit(steps(other, refund=refund).invoke, Command(resume="again"), thread(7)).result()
            assert graph.get_state(thread(7)).next == ("refund",)

    graph = steps(saver, refund=refund)
    (question,) = graph.invoke({"log": []}, thread(7))["__interrupt__"]
    graph.invoke(Command(resume={question.id: "yes"} if by_id else "yes"), thread(7), durability=durability)
    assert refunds == ["yes"]


def two_questions(saver):
    builder = StateGraph(Log)
    for name in "ab":
        builder.add_node(name, lambda _: {"log": [interrupt("Well?")]}).add_edge(START, name)
    return builder.compile(saver)


def test_two_questions_are_answered_one_after_the_other_from_any_process(new_saver):
    first, second = two_questions(new_saver()).invoke({"log": []}, thread())["__interrupt__"]
    two_questions(new_saver()).invoke(None, thread())
    two_questions(new_saver()).invoke(Command(resume={first.id: 1}), thread())
    assert sorted(two_questions(new_saver()).invoke(Command(resume={second.id: 2}), thread())["log"]) == [1, 2]


def test_an_answer_that_langgraph_rejects_keeps_nobody_out(saver, new_saver):
    questions = two_questions(saver).invoke({"log": []}, thread())["__interrupt__"]
    for answer in (lambda *args: asyncio.run(two_questions(new_saver()).ainvoke(*args)), two_questions(saver).invoke):
        with pytest.raises(RuntimeError, match="multiple pending interrupts"):
            answer(Command(resume="which?"), thread())
    answers = {question.id: "yes" for question in questions}
    assert two_questions(saver).invoke(Command(resume=answers), thread())["log"] == ["yes", "yes"]


def test_an_answer_whose_node_fails_can_be_given_again_at_once(new_saver):
    steps(new_saver(), divide=lambda _: interrupt("By?")).invoke({"log": []}, thread())
    with pytest.raises(ZeroDivisionError):
        steps(new_saver(), divide=lambda _: 1 / interrupt("By?")).invoke(Command(resume=0), thread())
    assert steps(new_saver(), divide=lambda _: {"log": [interrupt("By?")]}).invoke(None, thread())["log"] == [0]


@pytest.mark.parametrize("is_edited", [False, True])
def test_only_one_run_passes_a_breakpoint_and_a_failed_one_keeps_nobody_out(saver, new_saver, is_edited):
    def refund(_):
        with ThreadPoolExecutor(1) as pool, pytest.raises(HeadMovedError, match="Another run is answering"):
            pool.submit(steps(new_saver(), refund=logs("twice")).invoke, None, thread()).result()
        raise ZeroDivisionError

    graph = steps(saver, refund=refund)
    graph.invoke({"log": []}, thread(), interrupt_before=["refund"])
    if is_edited:
        graph.update_state(thread(), {"log": []}, START)
    with pytest.raises(ZeroDivisionError):
        graph.invoke(None, thread())
    assert steps(new_saver(), refund=logs("once")).invoke(None, thread())["log"] == ["once"]
