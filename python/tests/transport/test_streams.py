import io

import pytest

from cairn_checkpoints import BadRequestError, DataCorruptError, NotFoundError, Progress
from support import noise, passes, refuse_connection, replace_body


def test_a_file_goes_in_pieces_and_only_a_failed_piece_is_sent_again(cairn, tmp_path):
    data, progress = noise(9 << 20), []
    (tmp_path / "file").write_bytes(data)
    session = cairn.session("run")
    cairn.wire.faults = [passes, refuse_connection]
    with (tmp_path / "file").open("rb") as file:
        session.save({"file": file}, on_progress=progress.append, parent=None)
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
