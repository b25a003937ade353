import pytest

from satwarden.errors import InputError
from satwarden.ingest import read_commands, read_labels


def test_yamcs_parameters(read):
    found = read(
        "Time\t/S/v\t/S/v_RAW\t/S/v_MONITORING\t/S/rw\t/S/q\n"
        "2025-01-01T00:00:01.000Z\tNaN\t9\tIN_LIMITS\t[5, 6]\t{x: 0.25, ok: false}\n"
        "2025-01-01T00:00:00.000Z\t7.5\t75\tWARNING\t[3, 4]\t{x: 0.5, ok: true}\n"
    )
    assert found.values == {
        "/S/v": [7.5, None],
        "/S/rw[0]": [3, 5],
        "/S/rw[1]": [4, 6],
        "/S/q.x": [0.5, 0.25],
        "/S/q.ok": [1, 0],
    }


def test_cosmos_rows_of_different_packets(read):
    found = read(
        "% TIME,TARGET,PACKET,TEMP,MODE,TEMP\n"
        "2025-01-01T00:00:00.123Z,EPS,HK,20.5,RUN\n"
        "2025-01-01T00:00:00.123Z,ADCS,HK,,,-3\n"
        "2025-01-01T00:00:01.123456789Z,EPS,HK,21,SAFE"
    )
    assert found.values == {"EPS HK TEMP": [20.5, 21], "EPS HK MODE": ["RUN", "SAFE"], "ADCS HK TEMP": [-3, None]}
    assert found.times[1] == "2025-01-01T00:00:01.123456"


def test_cosmos_full_names_with_the_time_in_items(read):
    found = read(
        "EPS HK PACKET_TIMESECONDS,EPS HK TEMP,ADCS HK PACKET_TIMESECONDS,ADCS HK RATE\n"
        "1735689600.5,20\n,,1735689601,0.1\n"
    )
    assert found.values == {"EPS HK TEMP": [20, None], "ADCS HK RATE": [None, 0.1]}
    assert found.times == ["2025-01-01T00:00:00.500000", "2025-01-01T00:00:01"]


def test_influx_tables_with_headers_of_their_own(read):
    span = "2020-01-01T00:00:00Z,2026-01-01T00:00:00Z"
    found = read(
        "#group,false,false,true,true,false,false,true,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n"
        "#default,_result,,,,,,,,\n"
        ",result,table,_start,_stop,_time,_value,_field,_measurement,wheel\n"
        f",,0,{span},2025-01-01T00:00:00Z,10,speed,adcs,x\n"
        f",,1,{span},2025-01-01T00:00:00Z,20,speed,adcs,y\n\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,string,string,string\n"
        ",result,table,_start,_stop,_time,_field,_value,_measurement\n"
        f",,2,{span},2025-01-01T00:00:00Z,mode,SAFE,obc\n"
    )
    assert found.values == {"speed (adcs, x)": [10], "speed (adcs, y)": [20], "mode": ["SAFE"]}
    assert found.times == ["2025-01-01T00:00:00"]


def test_webmust_preamble(read):
    found = read(
        "# Parameter List:\nP1 - AVG - 1 Non [SAT],P2 - AVG - 1 Non [SAT]\n"
        "# Time Window Start (Time Date):\n2025-01-01 00:00:00.000\n# Samples:\n1,1,2\n"
        "# Name,Unit,Description,Data,Type,Max,Min\n\nP1,V,Bus,FLOAT,8,8\nP2,N/A,Ratio,FLOAT,0.5,0.5\n"
        "# DATE TIME,P1 - AVG - 1 Non [SAT],P2 - AVG - 1 Non [SAT]\n2025-01-01 00:34:04.529,8,0.5\n"
    )
    assert (found.values, found.units) == ({"P1": [8], "P2": [0.5]}, {"P1": "V"})


def test_grafana_panels_are_named_by_their_titles(read):
    def panel(column, day, cell):
        return f'\ufeff"Time","{column}"\r\n2025-01-0{day} 10:00:00,{cell}\r\n\r\n'

    found = read(
        {
            "Bus-data-2025-01-01 11_00_00.csv": panel("1.distinct", 1, "250 mA"),
            "Bus-data-2025-01-02 11_00_00.csv": panel("1.distinct", 2, "1.2 A"),
            "Cell-data-2025-01-01 11 00 00.csv": panel("1.distinct", 1, "3.9 V"),
            "Cell-data-2025-01-01 11 00 05.csv": panel("cell_temp", 1, "21 °C"),
        }
    )
    assert found.units == {"Bus": "A", "Cell (1.distinct)": "V", "Cell (cell_temp)": "°C"}
    assert found.values["Bus"] == [0.25, 1.2]


def test_old_grafana_and_its_short_numbers(read):
    found = read("Series;Time;Value\nbytes;1735689600000;950\nbytes;1735689660000;1.2 K\nbytes;1735689720000;null\n")
    assert (found.values, found.units) == ({"bytes": [950, 1200, None]}, {})


def test_headerless_files_are_named_by_their_titles(read):
    found = read({"Volts.csv": "2004-02-13 03:00:00,32.1\n2004-02-14 00:00:00,32\n", "Amps.csv": "2004-02-14,11.8\n"})
    assert found.values == {"Amps": [None, 11.8], "Volts": [32.1, 32]}


def test_transposed_blocks_keep_their_own_times(read):
    found = read(
        "NAME,1735689660,1735689600,1735689720\nGround,2025-01-02T00:00:00,,2025-01-02T00:00:09\na,2,1,3\n,,,\n"
        "NAME,1735689661,1735689600,1735689720\nb,5,4,\n"
    )
    assert found.values == {"a": [1, 2, None, 3], "b": [4, None, 5, None]}


def test_expired_samples_of_a_long_table_are_masked(read):
    found = read("time,name,value,unit,status\n2025-01-01,v,7,V,ACQUIRED\n2025-01-02,v,7,V,EXPIRED\n")
    assert (found.values, found.units) == ({"v": [7]}, {"v": "V"})
    assert "line 3" in found.notes


def test_yamcs_command_history(write):
    log = write(
        "Generation Time\tCommand Name\tArguments\tOrigin\n"
        "2025-01-01T00:00:09.000Z\t/S/OFF\t\tops\n2025-01-01T00:00:01.000Z\t/S/ON\tlevel: 2, now: true\tops\n"
    )
    assert read_commands(log).frame["command"].to_list() == ["/S/ON", "/S/OFF"]


def test_no_command_log_is_not_an_empty_one(write):
    assert read_commands(None) is None
    assert read_commands(write("time,command\n")).frame.height == 0


def test_labels_take_any_case_and_ignore_other_columns(write):
    (label,) = read_labels(write("Run;Start;End;Component;Kind\n7;2025-01-01 10:00;2025-01-01 11:00; wheel ;Sensor\n"))
    assert (label.start.hour, label.end.hour, label.component, label.kind, label.fault) == (
        10,
        11,
        "wheel",
        "sensor",
        None,
    )


@pytest.mark.parametrize(
    ("reader", "content", "cause"),
    [
        (read_labels, "start,end\n2025-01-02,2025-01-01\n", "line 2: the label ends before it starts"),
        (read_labels, "start,end\n2025-01-02,\n", "line 2: 'end' is empty"),
        (read_labels, "start,note\n2025-01-02,x\n", "no column called 'end'"),
        (read_commands, "time,command\n2025-01-01,ON\n,OFF\n", "line 3: 'time' is empty"),
        (read_commands, "time,what\n2025-01-01,ON\n", "no column called 'command'"),
    ],
)
def test_mistakes_in_logs_are_refused(reader, content, cause, write):
    with pytest.raises(InputError, match=cause):
        reader(write(content))
