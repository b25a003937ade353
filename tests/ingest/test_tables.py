import gzip
import io
import json
import re
import sys
import tarfile
import zipfile
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from satwarden.errors import InputError

TIMES = ["2024-03-13T10:00:00", "2024-03-13T10:00:10", "2024-03-13T10:00:20"]
VALUES = {"volts": [7.912, 1234.5, -7.0], "mode": ["RUN", "SAFE", "RUN"], "heater": [1.0, 0.0, 1.0]}
CLEAN = """time,volts,mode,heater
2024-03-13T10:00:00Z,7.912,RUN,true
2024-03-13T10:00:10Z,1234.5,SAFE,false
2024-03-13T10:00:20Z,-7,RUN,true
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
SEMICOLONS = CLEAN.replace(",", ";")


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in members.items():
            bundle.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tape:
        (member := tarfile.TarInfo(name)).size = len(content)
        tape.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def workbook(sheets):
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


SHEET = [FRAME.columns, *([time.replace(tzinfo=None), *rest] for time, *rest in FRAME.rows())]
CELLS = [line.split(",") for line in CLEAN.splitlines()]
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands point": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted and spaced": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in CELLS),
    "title": "Pass 12\n\nExported,2024-03-14 08:00\n" + CLEAN,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "matlab": "% " + CLEAN,
    "empty rows": HEADER + "\n" + ROWS[0] + ",,,\n  \n" + "".join(ROWS[1:]) + "\n\n",
    "total": CLEAN + "Total,1235.4,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("time", "TIME").replace("true", "True").replace("-7,RUN", "-7,run"),
    "time last": "\n".join(",".join([*row[1:], row[0]]) for row in CELLS),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "concatenated": HEADER + ROWS[0] + CLEAN,
    "pandas index": "".join(f"{index},{line}" for index, line in zip(["", 0, 1, 2], [HEADER, *ROWS], strict=True)),
    "date and time apart": CLEAN.replace("time", "Date,Time").replace("13T", "13,").replace("Z", ""),
    "calendar columns": "year,month,day,hour,minute,second"
    + HEADER[4:]
    + "".join(re.sub("[-T:]", ",", row[:19]) + row[20:] for row in ROWS),
    "padded with zeros": CLEAN + "\0" * 500,
    "transposed": "\n".join(map(",".join, zip(*CELLS, strict=True))),
    "long": "time,parameter,value\n"
    + "".join(f"{row[0]},{name},{row[at]}\n" for at, name in enumerate(VALUES, 1) for row in CELLS[1:]),
    "json lines": FRAME.write_ndjson(),
    "json list": FRAME.write_json(),
    "gzip": gzip.compress(CLEAN.encode()),
    "tar": tarred("pass/a.csv", CLEAN.encode()),
    "zip": zipped({"p/a.csv": CLEAN, "__MACOSX/p/._a.csv": b"\0\5\26\7", "p/.DS_Store": b"\0", "p/Thumbs.db": b"\0"}),
    "workbook": workbook({"About": [["Pass 12"]], "Data": [[], ["EPS"], [], *SHEET], "Empty": []}),
    "two sheets": workbook({"a": SHEET[:2], "b": [SHEET[0], *SHEET[2:]]}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_however_it_was_saved_a_table_reads_the_same(form, read, write):
    found = read(write(SAVED_AS[form]))
    assert (found.times, found.values) == (TIMES, VALUES)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.cast({"mode": pl.Categorical, "time": pl.Datetime("ns")}),
        [FRAME[1:], FRAME[:2]],
        pd.read_csv(io.StringIO(CLEAN)),
        pd.read_csv(io.StringIO(CLEAN), index_col="time", parse_dates=True).tz_convert("Asia/Tokyo").rename_axis(None),
    ],
)
def test_frames_read_like_files(frame, read):
    found = read(frame)
    assert (found.times, found.values) == (TIMES, VALUES)


def test_a_folder_gives_its_telemetry_and_names_the_rest(read, write):
    FRAME[:1].write_parquet(write("", "pass/first [1].parquet"))
    found = read(
        {
            "rest.csv": HEADER + "".join(ROWS[1:]),
            "README": "Pass 12, 2024-03-13",
            "mission.yaml": "name: one",
            "commands.csv": "time,command\n2024-03-13T11:00:00Z,RESET",
            "uplink.csv": "time,command\n2024-03-13T11:00:00Z,RESET",
            "faults.csv": "start,end\n2024-03-13T11:00:00Z,2024-03-13T12:00:00Z",
            "sat.model": "satwarden model 1 0\n",
            "run/audit.db": "",
            "run/input.csv": CLEAN.replace("2024", "2023"),
        }
    )
    assert (found.times, found.values) == (TIMES, VALUES)
    assert all(name in found.notes for name in ("README", "commands.csv", "uplink.csv", "faults.csv", "is a model"))


def test_units_come_from_the_header_a_row_below_it_or_the_cells(read):
    found = read("time,a (mV),b,c,d (XP)\nUTC,,degC,,\n2024-01-01,1,2,250 mA,4\n2024-01-02,1,2,1.5 A,4\n")
    assert found.units == {"a (mV)": "mV", "b": "degC", "c": "A"}
    assert found.values["c"] == [0.25, 1.5]


def test_states_that_look_like_numbers_or_nulls_stay_states(read):
    found = read("t,fix,side,error,mode\n1,2D,1A,NULL,51\n2,3D,1B,HOT,SAFE\n3,3D,2A,NULL,SAFE\n")
    assert found.values == {
        "fix": ["2D", "3D", "3D"],
        "side": ["1A", "1B", "2A"],
        "error": ["NULL", "HOT", "NULL"],
        "mode": ["51", "SAFE", "SAFE"],
    }


def test_cells_that_are_no_number_are_missing_and_said_to_be(read):
    found = read("t,a,b\n1,1.5,1.5\n2,NaN,about 7\n3,-inf,2.5\n4,#DIV/0!,3.5\n")
    assert found.values == {"a": [1.5, None, None, None], "b": [1.5, None, 2.5, 3.5]}
    assert re.search(r"line 3: text among the numbers of 'b', such as 'about 7'", found.notes)
    assert "(3, in a)" in found.notes


def test_raw_columns_are_channels_only_without_a_calibrated_one(read):
    found = read("t,Tx (raw),Tx (°C),adc (raw)\n0,06EA,-8.2,00FF\n5,0645,10.1,0100\n")
    assert found.values == {"Tx (°C)": [-8.2, 10.1], "adc (raw)": [255, 256]}


def test_any_name_is_only_a_name(read):
    found = read("time,1,2,3,*,^a.*$,=SUM(A1),1\n2024-01-01,1,2,3,4,5,6,7\n")
    assert list(found.values) == ["1", "2", "3", "'*'", "'^a.*$'", "=SUM(A1)", "1 #2"]
    assert read("time,1,2,3\n0,4,5,6\n").values == {"1": [4], "2": [5], "3": [6]}


def test_nested_records_are_flattened(read):
    found = read(json.dumps({"time": 1710324000, "eps": {"volts": float("nan"), "cells": [3.9, 4.0]}}))
    assert found.values == {"eps.volts": [None], "eps.cells[0]": [3.9], "eps.cells[1]": [4.0]}


def test_a_workbook_keeps_every_digit(read, write):
    found = read(write(workbook({"a": [["time", "bias"], [datetime(2024, 1, 1), 1.23456789e-12]]})))
    assert found.values == {"bias": [1.23456789e-12]}
    assert found.frame["time"][0] == datetime(2024, 1, 1, tzinfo=UTC)


def test_a_row_cut_by_the_end_of_the_file_is_left_out(read):
    found = read(CLEAN + "2024-03-13T10:00:30Z,7.")
    assert found.values == VALUES
    assert "line 5: the file ends in the middle of a row" in found.notes


def test_options_settle_what_a_file_leaves_open(read, write):
    assert read('t,a\n1,"1,234"\n2,"2,500"', decimal="comma").values == {"a": [1.234, 2.5]}
    assert read('t,a\n1,"1,234"\n2,"2,500"', decimal="point").values == {"a": [1234, 2500]}
    assert read(write("t,a (°C)\n1,2\n".encode("cp1252")), encoding="cp1252").units == {"a (°C)": "°C"}
    assert read(write(CLEAN.encode("utf-16")), encoding="utf-16").values == VALUES


REFUSED = {
    "is empty": "",
    "holds no samples": HEADER,
    "no time column among a, b": "a,b\n1,2\n3,4\n",
    "no time column among 1.5": "1.5\n2.5\n",
    "line 3: 'soon' in 'time' is not a time": CLEAN.replace("2024-03-13T10:00:10Z", "soon"),
    "line 3: 5 fields under a header of 4": CLEAN.replace("1234.5", "1234,5"),
    "line 3: a quote is never closed": CLEAN.replace("SAFE", '"SAFE'),
    "line 5: a second header": CLEAN + "time,heater,mode,volts\n2024-03-14T10:00:20Z,1,RUN,7\n",
    "line 2: the comma in '1,234'.*--decimal": 't,a\n1,"1,234"\n2,"2,500"',
    "line 3: '2 A' is in A.*in V": "t,a\n1,1.5 V\n2,2 A",
    "several satellites": "time,satellite,a\n2024-01-01,one,1\n2024-01-01,two,2",
    "--encoding": "t,a (°C)\n1,2\n".encode("cp1252"),
    "line 2: not JSON": '{"time": 1, "a": 2}\n{"time": 2, "a"\n',
    "damaged Parquet": b"PAR1" + bytes(100),
    "cannot be opened or unpacked": gzip.compress(CLEAN.encode())[:-12],
    "damaged or protected workbook": zipped({"xl/workbook.xml": "<"}),
    "--xtce": bytes(range(256)),
    "20,000 channels": "time," + ",".join(f"c{number}" for number in range(20_001)) + "\n1" + ",1" * 20_001,
    "16 levels of nesting": '{"time": 1, "a": ' + "[" * 100_000 + "]" * 100_000 + "}",
    "3 archives inside one another": gzip.compress(gzip.compress(gzip.compress(gzip.compress(CLEAN.encode())))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_with_file_and_cause(cause, read, write):
    with pytest.raises(InputError, match=rf"dump\.csv.*{cause}"):
        read(write(REFUSED[cause]))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.csv": content})])
def test_an_archive_that_unpacks_out_of_all_proportion_is_refused(pack, read, write):
    with pytest.raises(InputError, match="for each packed byte"):
        read(write(pack(bytes(70 * 2**20))))


def test_a_zip_whose_member_has_lost_its_name_is_refused(read, write):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as bundle:
        bundle.writestr("pass.csv", CLEAN)
    with pytest.raises(InputError, match="holds no telemetry"):
        read(write(packed.getvalue().replace(b"pass.csv", b"\0ass.csv")))


def test_a_missing_extra_names_its_install_command(read, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"pip install 'satwarden\[excel\]'"):
        read(write(SAVED_AS["workbook"]))


def test_an_unclosed_quote_that_swallows_a_row_of_times_is_named(read):
    with pytest.raises(InputError, match="quotation mark"):
        read('"Pass 12\ntime,1,2,3,4\nvolts,7,8,7,8\n')
