import logging
import os
from pathlib import Path

from support import logged, raises, same


def test_a_folder_for_output_is_not_an_error_but_a_file_in_it_is():
    os.makedirs("made/for/output")
    Path("~/.cache/made").mkdir(parents=True, exist_ok=True)
    same(os.path.exists("made"), False)
    with raises(OSError):
        Path("made/for/output/items.txt").write_text("lost")
    with raises(FileExistsError):
        os.mkdir("cases")


def test_a_log_file_is_named_in_a_warning():
    with logged("") as records:
        handler = logging.FileHandler("own.log")
    handler.emit(logging.makeLogRecord({"msg": "a line"}))
    same(["own.log is not written" in record.getMessage() for record in records], [True])
