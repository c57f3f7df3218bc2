import asyncio
import subprocess
import time
from itertools import count

from selenium.webdriver.common.keys import Keys

from tests.support.pages import (
    LIVE,
    VIDEO,
    add_channel,
    add_tape,
    answering,
    close,
    pictures,
    row_ids,
    shows,
)
from tests.support.panel import OTHER, free_address
from tests.support.receiver import wait_for


def test_a_filters_dialog_follows_and_saves_only_what_changed(tab, receiver, files, proxy):
    receiver.add_filter("edited", files["one"])
    tab.go("filters?search=edited")
    tab.click("Settings of edited")
    tab.type("Seconds before", "9")
    receiver.call("PATCH", "api/filters/edited", json={"sensitivity": "loose", "before_s": 1})
    tab.wait(lambda: tab.value("Sensitivity") == "loose")
    assert tab.value("Seconds before") == "9"

    tab.click("Advanced")
    tab.type("Radius", "-1")
    tab.click("Advanced")
    tab.click("Save")
    tab.expect("dialog .notice", "^Radius: ")
    tab.type("Radius", "0")  # it has been unfolded; only the daemon refuses this one
    tab.click("Try it")
    tab.expect("dialog .notice", "Radius: Input should be greater than 0")
    tab.type("Radius")

    proxy.faults["GET api/filters/edited"] = answering(*[502] * 99)
    receiver.call("PATCH", "api/filters/edited", json={"after_s": 60})
    tab.expect("dialog .alarms", "502")
    tab.type("Channels", LIVE.lower())
    tab.click("Save")
    tab.count("dialog", 0)
    saved = receiver.read("api/filters/edited")
    assert (saved["sensitivity"], saved["before_s"], saved["after_s"]) == ("loose", 9, 60)
    assert saved["channels"] == [LIVE]


def test_a_trial_uses_the_channels_on_screen_and_owns_up_to_failure(tab, receiver, files, proxy):
    name = f"tape{next(row_ids)}"
    for channel in (name, f"other {name}"):
        add_channel(receiver, channel)
        add_tape(receiver, files, channel, time.time() - 60)
    tab.go("filters")
    tab.upload("Upload", files["one"])
    tab.type("Channels", name, Keys.ENTER)
    tab.click("Try it")
    tab.expect("dialog", "Found 1 airing in 1 recording of these channels")

    proxy.faults["POST .*/trial"] = answering(503, 503)
    tab.click("Try it")
    tab.expect("dialog .notice", "Nothing was searched")
    assert "Found" not in tab.text("dialog")


def test_a_name_shows_its_new_example_and_an_example_can_be_replaced(tab, receiver, files):
    def showing(selector, seed):
        tab.wait(lambda: any(shows(picture, seed) for picture in pictures(tab, selector)[:1]))

    receiver.add_filter("reused", files["one"])
    tab.go("filters?search=reused")
    showing("article img", OTHER)
    receiver.call("DELETE", "api/filters/reused")
    receiver.add_filter("reused", files["two"], after_s=7, radius=5)
    showing("article img", OTHER + 1)

    tab.click("Settings of reused")
    tab.upload("Replace the example", files["one"])
    tab.click("Replace")
    showing("dialog img", OTHER)
    tab.upload("Replace the example", files["jingle"])
    tab.click("Replace")
    tab.field("In point")
    saved = receiver.read("api/filters/reused")
    assert (saved["kind"], saved["after_s"], saved["radius"]) == ("sound", 7, None)
    assert [file.suffix for file in (receiver.state_dir / "examples").iterdir()] == [".sound"]

    tab.find("dialog img.loaded")
    tab.click("Play")
    tab.wait(f"{VIDEO}?.currentTime > 0.2")


def test_a_master_shows_what_was_kept_and_takes_its_own_points(tab, receiver, files):
    tab.go("filters?search=master")
    tab.upload("Upload", files["master"])
    tab.expect("dialog", "Kept: 2 s to 5 s of the file")
    tab.wait(lambda: any(shows(picture, OTHER, 1.5) for picture in pictures(tab, "dialog img")))
    tab.type("In point", "2.5")
    tab.click("Count it even where another filter fits better", "input")
    tab.click("Save")
    tab.click("Settings of master")
    tab.expect("dialog", "Kept: 2.5 s to 5 s")
    assert receiver.read("api/filters/master")["independent"]


def test_taking_from_a_channel_says_what_is_held_and_plays_it(tab):
    tab.go("filters")
    tab.click("From a channel")
    tab.type("Channel", LIVE)
    tab.pick("What to take", "clip")
    tab.type("Length in seconds", "999")
    tab.pick("What to take", "image")
    tab.click("Take it")
    tab.expect("dialog", "The picture\n|is blank")
    close(tab)

    tab.click("From a channel")
    tab.type("Channel", LIVE)
    tab.pick("What to take", "clip")
    tab.type("Length in seconds", "120")
    tab.click("Take it")
    tab.expect("dialog", r"Only [\d.]+ s of the 2 min were taken")
    tab.click("Play")
    tab.wait(f"{VIDEO}?.currentTime > 0.2 && {VIDEO}.videoWidth > 0")


def test_radio_is_matched_by_sound_played_and_taken_from(tab, receiver, files, program):
    address, name = free_address(), f"radio{next(row_ids)}"
    add_channel(receiver, name, url=address, enabled=True)
    options = f"-v error -re -stream_loop -1 -i {files['radio']} -t 120 -c copy -f mpegts"
    command = [program("ffmpeg"), "-nostdin", *options.split(), f"{address}?pkt_size=1316"]
    with subprocess.Popen(command) as station:
        try:
            receiver.add_filter("jingle", files["jingle"], before_s=1, after_s=0)
            tab.go(f"events?channel={name}")
            tab.find(".aired img.loaded")
            tab.click(f"Play jingle on {name}")
            tab.wait(f"{VIDEO}?.played.length && {VIDEO}.played.end(0) > 1")
            assert tab.run(f"return {VIDEO}.videoWidth") == 0
            tape = add_tape(receiver, {"tape": files["radio"]}, name, time.time() - 60)
            trial = receiver.call("POST", f"api/recordings/{tape}/trial", json={"filter": "jingle"})
            assert len(trial["matches"]) == 1

            tab.go(f"channels?search={name}")
            tab.expect("article", "(Watching|Analysing).*Radio")
            tab.find("article img.loaded")
            tab.click(f"Details of {name}")
            tab.click("Make a filter")
            assert tab.value("What to take") == "clip"
            tab.click("Take it")
            tab.expect("dialog", r"The sound, [\d.]+ s")
        finally:
            station.terminate()


def test_save_all_reports_an_escape_and_a_bad_file(tab, receiver, files, proxy):
    posts = count()

    async def hold_the_second():
        await asyncio.sleep(60 * (next(posts) == 1))

    proxy.faults["POST api/examples"] = hold_the_second
    tab.go("filters")
    tab.upload("Upload", files["one"], files["black"], files["two"])
    tab.click("Save all")
    tab.count(".upload", 2)
    tab.press(Keys.ESCAPE)
    tab.expect("dialog", "Stopped. Made 1 filter. Not saved: the 2 files in the list")

    proxy.faults.clear()
    tab.click("Save all")
    tab.expect("dialog", "is blank.*Made 2 filters")
    close(tab)
    tab.click("two is on", "input")
    wait_for(lambda: not receiver.read("api/filters/two")["enabled"])


def test_a_programme_is_set_up_in_the_form_and_its_recording_is_stopped(tab, receiver, files):
    receiver.add_filter("quiz", files["master"])
    tab.go("filters?search=quiz")
    tab.click("Settings of quiz")
    tab.click("Record a programme")
    tab.type("Until the filter", "loged 1")
    tab.type("Least coverage", "80")
    tab.type("Cooldown", "20")
    tab.type("Tags", "Games, Evening")
    tab.click("Save")
    tab.expect("dialog .notice", "did you mean 'logged 1'")
    receiver.add_filter("credits", files["one"])
    tab.type("Until the filter", "credits")
    tab.click("Save")
    tab.count("dialog", 0)
    saved = receiver.read("api/filters/quiz")
    keys = "until", "after_s", "min_coverage", "cooldown_s", "tags"
    assert [saved[key] for key in keys] == ["credits", 7200, 0.8, 72000, ["Games", "Evening"]]

    def running():
        return [r for r in receiver.read("api/recordings")["items"] if r["open"]]

    name = f"film{next(row_ids)}"  # a cooldown outlasts its filter
    receiver.add_filter(name, files["spot"], after_s=3600, cooldown_s=3600)
    film = wait_for(lambda: [each for each in running() if name in each["file"]])[0]
    tab.go("recordings")
    tab.click("Stop")
    tab.click("Stop", "dialog button")
    wait_for(lambda: not receiver.read(f"api/recordings/{film['id']}")["open"])
