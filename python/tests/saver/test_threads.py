"""What the saver adds to LangGraph: time travel with whole threads, the approval inbox, and threads by user."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from cairn_checkpoints import BadRequestError, NotFoundError
from cairn_checkpoints.langgraph import CairnSaver, copy_threads
from graphs import approval, chat, logs, say, steps, texts, thread


async def test_a_fork_of_a_waiting_thread_is_answered_apart_from_it(saver):
    graph = approval(saver)
    await graph.ainvoke(say("hi"), thread())
    fork = await saver.afork(thread(), thread_id="what-if")
    assert texts(await graph.ainvoke(Command(resume="no"), fork)) == ["hi", "re hi", "no"]
    assert texts(await graph.ainvoke(Command(resume="yes"), thread())) == ["hi", "re hi", "yes"]


@pytest.mark.parametrize("keeps_state", [None, True])
def test_a_fork_or_a_rewind_to_a_past_step_does_that_step_again(saver, keeps_state):
    graph = chat(saver, node=chat(keeps_state))
    for question in ("one", "two", "three"):
        graph.invoke(say(question), thread())
    past = next(
        past for past in graph.get_state_history(thread()) if past.next == ("node",) and "two" in texts(past)[-1]
    )
    for config in (saver.fork(past.config, thread_id="fork"), saver.rewind(past.config)):
        assert texts(graph.invoke(None, config)) == ["one", "re one", "two", "re two"]
        assert texts(graph.invoke(say("four"), config))[3:] == ["re two", "four", "re four"]


def test_a_pin_keeps_a_waiting_subgraph_through_pruning(saver):
    graph = approval(saver)
    graph.invoke(say("hi"), thread())
    waiting = graph.get_state(thread()).config
    saver.pin(thread())
    graph.invoke(Command(resume="yes"), thread())
    saver.prune(["thread"])
    assert saver.checkpoint_of(waiting).pinned
    assert [found.metadata["step"] for found in saver.list(thread(checkpoint_ns=""))] == [1, 0]
    with pytest.raises(NotFoundError, match="has no checkpoint"):
        saver.pin(thread("other"))


def test_waiting_threads_are_found_by_status_and_erased_by_user(new_saver):
    saver = new_saver(labels=["user_id"])
    graph, sessions = approval(saver), saver.cairn.sessions
    for id, user in (("a", 1), ("b", 1), ("c", 2)):
        graph.invoke(say("hi"), thread(id, user_id=user))
    graph.invoke(Command(resume="yes"), thread("b"))
    graph.update_state(thread("c"), say("edited"), "__start__")
    assert [found.id for found in sessions.list(status="waiting")] == ["c", "a"]
    assert [(found.id, found.status) for found in sessions.list(labels={"user_id": 1})] == [
        ("b", "completed"),
        ("a", "waiting"),
    ]
    assert sessions.erase(labels={"user_id": "1"}).sessions == 2
    assert [found.id for found in sessions.list()] == ["c"]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_second_question_leaves_the_thread_waiting(saver, durability):
    graph = steps(saver, ask=lambda _: {"log": [interrupt("One?"), interrupt("Two?")]})
    for given, status in (({"log": []}, "waiting"), (Command(resume=1), "waiting"), (Command(resume=2), "completed")):
        graph.invoke(given, thread(), durability=durability)
        assert saver.cairn.sessions.get("thread").status == status


def test_a_copied_thread_waits_before_the_nodes_that_the_saver_is_told_of(new_saver):
    source, saver = InMemorySaver(), new_saver(waits_before=["b"])
    steps(source, a=logs("a"), b=logs("b")).invoke({"log": []}, thread(), interrupt_before=["b"])
    copy_threads(source, saver)
    assert saver.cairn.sessions.get("thread").status == "waiting"


@pytest.mark.parametrize(
    "options",
    [
        {"on_conflict": "merge"},
        {"parent_session": None},
        {"retention": {"max_count": 0}},
        {"retention": {"maxCount": 1}},
        {"labels": "user_id"},
        {"tokn": "secret"},
    ],
)
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises((TypeError, ValueError, BadRequestError), match=next(iter(options))):
        CairnSaver(**options)
