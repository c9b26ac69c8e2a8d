import io

import pytest

from cairn_checkpoints import BadRequestError, BaseGoneError, Cairn, DataCorruptError, NotFoundError, Progress
from support import noise, passes, refuse_connection, replace_body


def test_a_file_goes_in_pieces_and_only_a_failed_piece_is_sent_again(cairn, tmp_path):
    data, progress = noise(9 << 20), []
    (tmp_path / "file").write_bytes(data)
    session = cairn.session("run")
    cairn.wire.faults = [passes, passes, refuse_connection]
    with (tmp_path / "file").open("rb") as file:
        session.save({"file": file}, on_progress=progress.append)
    assert cairn.wire.sent < 11 << 20
    assert progress == [Progress("file", size, len(data)) for size in (0, 8 << 20, len(data))]
    assert b"".join(session.stream("file")) == data


def test_a_download_that_breaks_goes_on_where_it_stopped_and_is_checked(cairn):
    data = noise(100_000)
    saved = cairn.session("run").save({"data": data})
    cairn.wire.faults = [replace_body(lambda body: body[:1000])]
    assert cairn.checkpoints.read_part(saved.id, "data", offset=10, length=5000) == data[10:5010]
    assert cairn.wire.traffic[-1].headers["range"] == "bytes=1010-5009"
    cairn.wire.faults = [passes, replace_body(lambda body: body[::-1])]
    with pytest.raises(DataCorruptError):
        list(cairn.session("run").stream("data"))
    with pytest.raises(NotFoundError):
        list(cairn.session("run").stream("other"))


def test_a_stream_is_saved_whole_or_refused(cairn):
    session, written, chunks = cairn.session("run"), io.BytesIO(), iter([b"a", b"", bytearray(b"b")])
    generator = (chunk for chunk in [b"c"])
    written.write(b"just written")
    session.save({"written": written, "chunks": chunks, "generator": generator, "empty": io.BytesIO()})
    for source, message in [
        (chunks, "already been read"),
        (generator, "already been read"),
        (io.StringIO("text"), "open as text"),
        (iter(["text"]), "must give bytes"),
    ]:
        with pytest.raises(BadRequestError, match=message):
            session.save({"chunks": source})
    assert session.load().parts == {"written": b"just written", "chunks": b"ab", "generator": b"c", "empty": b""}


def test_only_the_changed_chunks_of_a_file_are_sent(connect):
    data = noise(3 << 20)
    connect().session("run").save({"file": io.BytesIO(data)})
    cairn, changed = connect(), data[:1_000_000] + b"an insertion" + data[1_000_000:] + b"a new end"
    cairn.session("run").save({"file": io.BytesIO(changed)})
    assert cairn.wire.sent < 140_000
    assert connect().session("run").load().parts == {"file": changed}


def test_if_the_last_version_goes_during_a_save_a_file_is_read_again_and_an_iterator_fails(cairn, server, token):
    data, other = noise(2 << 20), Cairn(url=server.url, token=token)
    session = cairn.session("run", expected_head=False)

    def lose_base_during(source):
        base = session.save({"file": io.BytesIO(data)})
        cairn.wire.faults = [passes, passes, lambda send: (other.checkpoints.delete(base.id), send())[1]]
        return session.save({"file": source})

    assert cairn.checkpoints.read_part(lose_base_during(io.BytesIO(data + b"!")).id, "file") == data + b"!"
    with pytest.raises(BaseGoneError, match="new stream"):
        lose_base_during(iter([data, b"?"]))
