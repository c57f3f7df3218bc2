import io
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from stbfilter.errors import UsageError
from stbfilter.reconcile import cells
from stbfilter.reconcile.bookings import SheetStyle, read_bookings

ROME = ZoneInfo("Europe/Rome")
HEADER = "date,time,channel,spot\n"


def read(sheet, **style):
    data = sheet.encode() if isinstance(sheet, str) else sheet
    return [
        (f"{datetime.fromtimestamp(each.times[0], ROME):%F %T}", each.channel, each.spot)
        for each in read_bookings(data, SheetStyle(ROME, **style))
    ]


@pytest.mark.parametrize(
    "row",
    [
        *("2027-03-14,20:15", "14/03/2027,8:15 PM", "3/14/27,20.15", "14.3.27,20h15"),
        *("Sun 14 March 2027,2015", '"Mar 14, 2027",20:15:00:12', "14-Mar-27,201500"),
        *("14. März 2027,20:15 Uhr", "20270314,20:15:00", "46460,0.84375"),
        *("2027-03-14 00:00:00,19:15Z", "2027/3/13,44:15", "2027-03-14,22:15+03:00"),
    ],
)
def test_dates_and_times_as_people_spell_them(row):
    assert read(f"{HEADER}{row},One,a") == [("2027-03-14 20:15:00", "One", "a")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_sheet_with_a_title_other_names_and_a_total(encoding):
    sheet = (
        "Spring, week 11\r\n\r\nNo.;SPOT NAME;Station;Air Date;Start time;End time;Campaign\r\n"
        "1; Café  30 ;Télé;14/03/2027;20:15;20:16;x\r\n;;;;;;\r\n"
        "2;Total Care;Télé;01/04/2027;06:00;06:01;x\r\nTotal;2;;;;;\r\n"
    )
    assert read(sheet.encode(encoding)) == [
        ("2027-03-14 20:15:00", "Télé", "Café 30"),
        ("2027-04-01 06:00:00", "Télé", "Total Care"),
    ]


def test_a_workbook_with_typed_cells_and_several_worksheets(monkeypatch):
    book, data = Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    for name, clock in ("a", time(20, 15)), ("b", timedelta(hours=25, minutes=10)):
        sheet = book.create_sheet(name)
        sheet.append(["Date", "Time", "Channel", "Spot"])
        sheet.append([date(2027, 3, 4), clock, 24, name])
    sheet.append([date(2027, 3, 5), timedelta(hours=25, minutes=10), 24, "c"])
    sheet["B3"].number_format = "h:mm"
    book.save(data)
    assert read(data.getvalue()) == [
        ("2027-03-04 20:15:00", "24", "a"),
        ("2027-03-05 01:10:00", "24", "b"),
        ("2027-03-06 01:10:00", "24", "c"),
    ]
    monkeypatch.setattr(cells, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UsageError, match="the limit"):
        read(data.getvalue())


def test_what_is_ambiguous_is_asked_about():
    sheet = f"{HEADER}03/04/2027,01:10,One,a"
    with pytest.raises(UsageError, match=r"line 2: .* 3 April or 4 March; choose the date"):
        read(sheet)
    with pytest.raises(UsageError, match=r"line 2: .*--night-dates"):
        read(sheet, date_order="mdy", edge_s=6 * 3600)
    for night, day in ("broadcast", 5), ("calendar", 4):
        [(booked, *_)] = read(sheet, date_order="mdy", edge_s=6 * 3600, night_dates=night)
        assert booked == f"2027-03-0{day} 01:10:00"


def test_own_titles_and_one_cell_for_date_and_time():
    sheet = "Wann (UTC)\tChannel\tWas\n2027-03-14T19:15:00\tOne\ta"
    columns = {"date": "wann (utc)", "spot": "Was"}
    assert read(sheet, columns=columns) == [("2027-03-14 20:15:00", "One", "a")]


@pytest.mark.parametrize(
    ("sheet", "fault"),
    [
        (f"{HEADER}2027-02-30,20:15,One,a", "line 2: cannot read '2027-02-30'"),
        (f"{HEADER}2027-02-03,20:00-20:30,One,a", "line 2: cannot read '20:00-20:30'"),
        (f"{HEADER}\n2027-02-03,20:15,,a", "line 3: the channel is empty"),
        (f"{HEADER}13/1/2027,9:00,One,a\n1/13/2027,9:00,One,a", "line 3: .* not in the sheet's"),
        ("date,time,channel,thing\n", "no column for the spot"),
        (HEADER, "no booking"),
        (b"PK\3\4 cut short", "cannot read this workbook"),
    ],
)
def test_faults_are_named(sheet, fault):
    with pytest.raises(UsageError, match=fault):
        read(sheet)


def test_an_archive_that_is_no_workbook():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("content.xml", "")
    with pytest.raises(UsageError, match="save it as XLSX"):
        read(data.getvalue())


@settings(derandomize=True, deadline=None)
@given(*[st.text("0123456789:./- +hapmzt", max_size=12)] * 2)
def test_any_date_and_time_is_read_or_refused(day, clock):
    for row in f"{day},20:15", f"2027-03-14,{clock}":
        with suppress(UsageError):
            assert len(read(f"{HEADER}{row},One,a")) == 1
