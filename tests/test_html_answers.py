"""The HTML page as something to share and to question: its address, and figures that match the terminal's."""

import json
import re
import shutil

import pytest

from support import PMCB, PROGRAMS, TESTS, compile_program, must, record, report, synthetic
from support.pages import MS, export, first_column, flame_y, selfs

pytestmark = pytest.mark.collector


def appearance(page):
    """The text and the pixels."""
    source = """
        const all = (selector) => [...document.querySelectorAll(selector)].filter((x) => x.checkVisibility());
        const values = all("select, input").map((each) => each.value);
        return [all("#page")[0].innerText, values, all("canvas")[0]?.toDataURL()]"""
    return page.script(source)


def test_a_link_holds_the_whole_state_and_back_undoes_each_step(page, small):
    steps = [
        lambda: page.choose("Weight", "cycles"),
        lambda: page.point(0.3, flame_y(2)).click().perform(),
        lambda: page.choose("Colour", "IPC"),
        lambda: page.press("/", "s", "a", "v"),
        lambda: page.click("#tab-functions"),
        lambda: page.click("th button", "Total"),
        lambda: page.click("#tab-timeline"),
        lambda: page.press("w", "w", "d"),
        lambda: page.press("DOWN"),
    ]
    seen = []
    for step in steps:
        seen.append((page.address, appearance(page)))
        step()
        assert page.settle().address != seen[-1][0]
    last = appearance(page)
    assert appearance(page.reload()) == last
    for earlier in reversed(seen):
        assert (page.back().address, appearance(page)) == earlier
    assert appearance(page.open(small, seen[4][0])) == seen[4][1]


def test_the_address_follows_the_tabs_and_survives_nonsense(browser, small):
    assert browser.open(small, "timeline").click("#tab-functions").address == "functions"
    nonsense = (
        "event=x&zoom=zz&select=%ff&item=9.9.x&time=1..a&shown=9e99..1e999&fold=a&sort-functions=x&slow=y"
    )
    page = browser.open(small, f"nowhere&{nonsense}")
    assert page.text(".status").startswith("all functions · total 100 ms")
    assert page.press("2", "3", "4", "3").text("#window") == "100 ms from 0"


@pytest.fixture(scope="module")
def workers(module_work):
    """Worker i starts 7 ms into the run, and waits i + 1 ms, then 10 i + 5 ms. pmcb's share is large."""
    run = synthetic.Run()
    for i in range(12):
        waited = 11 * i + 6
        thread = run.thread(
            every=1, name=f"worker-{i}", start=10**9 + 7 * MS, wall=(waited + 30) * MS, cpu=30 * MS,
            shim_wall=10 * MS, shim_cpu=10 * MS,
        )  # fmt: skip
        work = thread.function("work", calls=1, cpu=20 * MS)
        lock = thread.call("lock", work, calls=2, blocked=waited * MS)
        thread.enter(work).costs(shim=10 * MS).enter(lock, after=30 * MS)
        thread.wait((i + 1) * MS).costs(off_cpu=(i + 1) * MS).exit(after=(i + 1) * MS).enter(lock)
        thread.wait((10 * i + 5) * MS).costs(off_cpu=(10 * i + 5) * MS).exit(after=(10 * i + 5) * MS).exit()
    return export(synthetic.merge(module_work, run, output="workers.pmcb"))


def test_waits_are_by_thread_and_lead_to_the_timeline(browser, workers):
    page = browser.open(workers, "waits")
    assert [row["Thread"] for row in page.table()] == [f"worker-{i} {100 + i}" for i in reversed(range(12))]
    assert "By" in page.table()[0] and "record as root with tracefs" in page.text(".toolbar")
    assert [row["Longest"] for row in page.press("/", "worker-10").table()] == ["105 ms"]
    assert page.click("#view td").text(".status").startswith("blocked · at 48 ms · lasted 105 ms")
    assert page.back().text("tr[aria-current]").startswith("lock ← work")


def test_shares_times_and_worst_calls_are_the_terminals(browser, workers):
    recording = workers.with_suffix(".pmcb")
    page = browser.open(workers, "waits&select=work")
    (running,) = re.findall(r"running .* (\S+%)", must([PMCB, "report", "--waits", recording]))
    assert page.text(".toolbar .legend").startswith(f"running {running}")
    worst = report(recording, "-d").function("work")["distribution"]["wall"]["worst"][0]
    assert worst["cost"] == 147 * MS and "0.007000 s" in must([PMCB, "report", "-d", recording])
    assert page.texts("#worst .bar")[0] == ["outermost", "at 7.000 ms", "147 ms"]
    status = page.click("#worst .bar").text(".status")
    assert status.startswith("work · at 7 ms · lasted 147 ms · with pmcb's share 157 ms")


@pytest.mark.root
def test_wakers_from_live_ftrace(browser, work):
    recording = record(work, [compile_program(PROGRAMS / "timeline.c"), "waits"], tracefs=True)
    woken = [wait for wait in recording.profile["waits"] if wait["waker"] == "holder"]
    page = browser.open(export(recording.path), "waits&search=holder")
    rows = [row for row in page.table() if row["By"] == "holder" and row["State"] != "preempted"]
    assert rows and all(
        any(row["Where"].startswith(" ← ".join(wait["frames"][::-1])) for row in rows) for wait in woken
    )
    assert "record as root" not in page.text(".toolbar")


def test_ipc_from_the_guests_counters(browser, work):
    """Of programs/known_instructions.c in rigs/pmu-guest, where a cycle is one instruction."""
    shutil.copy(TESTS / "recordings" / "guest_counters.pmcb", work)
    page = browser.open(export(work / "guest_counters.pmcb", "--event", "instructions"), "functions")
    rows = [(row["Function"], row["Self"], row["IPC"]) for row in page.table()]
    assert rows[:2] == [("ten_million", "10.0M", "1.00"), ("thousand", "50.3k", "1.00")]
    assert "IPC1.00" in page.texts("#figures div")


def test_the_diff_page_says_what_the_terminal_says(browser, work):
    def make(name, helper, other, **values):
        run = synthetic.Run()
        thread = run.thread(
            wall=(500 + 12 * helper + other) * MS, cpu=(500 + 12 * helper + other) * MS, **values
        )
        main = thread.function("main", calls=1, cpu=400 * MS)
        thread.function("other", main, calls=1, cpu=other * MS)
        for i in range(12):
            thread.function("helper", thread.function(f"caller{i}", main, calls=1), calls=1, cpu=helper * MS)
        return synthetic.merge(work, run, output=name)

    old, new = make("old.pmcb", 2, 10), make("new.pmcb", 12, 40, every=1)
    shown = must([PMCB, "diff", "--html", work / "diff.html", old, new])
    (growth,) = re.findall(r"wall, less preemption .* (\S+%)", shown)
    page = browser.open(work / "diff.html")
    assert f"change{growth}" in page.texts("#figures div") and growth in page.text(".status")
    assert any(figure.startswith("noise±") for figure in page.texts("#figures div"))
    notices = " ".join(page.texts("#notices li"))
    assert "recorded with --every 64 and 1" in notices and "noise is a guess" in notices
    first, second = page.press("2").table()[:2]
    assert (first["Function"], first["Change"], second["Function"]) == ("helper", "+120 ms", "other")
    assert re.search(rf"{re.escape(first['Relative'])} +\S+{first['Noise'][1:]} .*slower +helper", shown)


def test_search_sees_names_as_they_are_shown(browser, work):
    run = synthetic.Run()
    thread = run.thread()
    size = "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4sizeEv"
    for cpu, name in enumerate([size, "_Z4workIiEvv", "_Z4workIdEvv"], 1):
        thread.function(name, calls=1, cpu=cpu * MS)
    browser.open(export(synthetic.merge(work, run)), "functions")

    def found(query):
        browser.script("location.hash = `functions&search=${encodeURIComponent(arguments[0])}`", query)
        return first_column(browser.settle())

    assert (
        found("basic_string<>::size") == found("basic_string<char") == ["std::__cxx11::basic_string<>::size"]
    )
    assert found("char_traits") == []
    assert len(found("app")) == 3, "the module"
    assert found("work") == ["work<double>()", "work<int>()"]
    page = browser.press("n", "1")
    seen = [page.text("#matches"), page.press("n").text("#matches"), page.press("N").text("#matches")]
    assert seen == ["1 of 2 · 83.3%", "2 of 2 · 83.3%", "1 of 2 · 83.3%"]


def test_a_selected_function_is_outlined_and_brought_into_view(browser, page, work):
    plain = page.pixel(0.3, flame_y(2) - 2)
    assert max(page.click("#details .bar", "parse").pixel(0.3, flame_y(2) - 2)[:3]) < 100 < max(plain[:3])

    run = synthetic.Run()
    thread = run.thread()
    main = thread.function("main", calls=1)
    for i in range(400):
        thread.function(f"f{i}", main, calls=1, cpu=(1000 - i) * MS)
    browser.open(export(synthetic.merge(work, run)), "functions&select=f0").click("#callers .bar")
    assert page.text("tr[aria-current]").startswith("main") and page.is_on_screen("tr[aria-current] td")
    assert page.press("UP").text("#details h2") == "f399"


def test_bracketed_frames_are_explained_and_every_notice_shows(browser, work):
    run = synthetic.Run(notices=["first " + "long " * 60, "second"])
    thread = run.thread()
    thread.function("f", thread.add(synthetic.MERGED), calls=1, cpu=MS)
    page = browser.open(export(synthetic.merge(work, run))).press("DOWN")
    assert page.text("#details h2") == "[merged paths]" and "lost their callers" in page.text("#explanation")
    assert len(page.texts("#notices li")) >= 2 and page.is_on_screen("#notices li:last-child")


def test_keys_work_after_a_click_on_a_tab_or_a_menu(page):
    assert page.click("#tab-functions").press("DOWN").text("#details h2") == "parse"
    assert page.click("#tab-timeline").press("w").text("#window").startswith("62.5 ms")
    page.click("#tab-flame").choose("Weight", "cycles").press("RIGHT", "LEFT", "UP")
    assert page.text("#details h2") == "main" and "event=cycles" in page.address


def test_a_narrow_screen(browser, small):
    with browser.phone() as page:
        page.open(small, "functions").click("#view td", "parse")
        assert page.is_on_screen("th[aria-sort]") and page.text("th[aria-sort]") == "Self"
        assert page.is_on_screen("#details h2") and page.is_on_screen("tr[aria-current] td")


def test_a_file_that_was_cut_short_says_so(browser, small):
    whole, cut = small.read_bytes(), small.with_name("cut.html")
    for mark in [b"<style>", b'"importmap"', b'"part-data"', b'"part-timeline"']:
        cut.write_bytes(whole[: whole.index(mark) + 100])
        browser.driver.get(cut.as_uri())
        if mark.startswith(b'"part'):
            browser.shown()
        assert "cut short" in browser.script("return document.body.innerText"), mark
    assert first_column(browser.press("2"))[0] == "parse" and "cut short" in browser.press("3").text(
        "#view .empty"
    )


def test_the_event_marks_the_timeline(page):
    parse, save = ((112 + (page.press("3").find("canvas").size["width"] - 112) * ms / 100) for ms in (45, 78))
    width, y = page.find("canvas").size["width"], 28 + 28 + 18 + 3 * 32 + 20 + 19 + 19 + 3
    assert page.pixel(parse / width, y)[3] == page.pixel(save / width, y)[3] == 255
    page.choose("Weight", "cpu")
    assert (
        page.pixel(parse / width, y)[3] == 255 and page.pixel(save / width, y)[3] < 160
    ), "save mostly waits"


def test_dragging_over_the_timeline_is_the_time_option(page, small):
    width = page.press("3").find("canvas").size["width"]
    dragging = page.point((112 + (width - 112) * 0.4) / width, 300).click_and_hold()
    dragging.move_by_offset(int((width - 112) * 0.4), 0).release().perform()
    page.script("while (!location.hash.includes('time=')) await new Promise(requestAnimationFrame)")
    (time,) = re.findall(r"--time (\S+)", page.settle().text("#part"))
    assert [float(end) for end in time.split("..")] == pytest.approx([0.04, 0.08], abs=0.001)
    part = report(small.with_suffix(".pmcb"), "--time", time)
    wanted = {
        f["name"]: pytest.approx(f["self"]["wall"] / MS, abs=0.06)
        for f in part["functions"]
        if f["self"]["wall"]
    }
    assert {name: float(cost[:-3]) for name, cost in selfs(page.press("2")).items() if cost != "0"} == wanted
    assert {row["Calls"] for row in page.table()} == {"–"}
    assert selfs(page.choose("Part", "whole run"))["parse"] == "60.0 ms"


def test_windows_can_be_chosen(browser, work):
    source = """
        #include <pmcb.h>
        #include <unistd.h>
        __attribute__((noipa)) void first(void) { usleep(1000); }
        __attribute__((noipa)) void second(void) { usleep(1000); }
        int main(void) { first(); pmcb_pause(); usleep(1000); pmcb_resume(); second(); }
    """
    page = browser.open(export(record(work, compile_program(source), every=1).path), "functions")
    assert {"first", "second"} & set(selfs(page.choose("Part", "window 1"))) == {"first"}
    assert {"first", "second"} & set(selfs(page.choose("Part", "window 2"))) == {"second"}


def test_slow_calls_show_what_ran_inside(browser, work):
    run = synthetic.Run(settings=["PMCB_EXACT=request"])
    thread = run.thread(every=1, events=["page-faults"])
    request = thread.function("request", calls=21)
    lookup = thread.function("lookup", request, calls=20, cpu=20 * MS)
    rehash = thread.function("rehash", request, calls=1, cpu=50 * MS, counts=[40])
    read = thread.call("read", request, calls=1, blocked=20 * MS)
    thread.add(synthetic.EXACT, "request", calls=21, cpu=70 * MS, blocked=20 * MS, counts=[40])
    for _ in range(20):
        thread.enter(request).enter(lookup).exit(after=MS).exit()
    thread.enter(request).enter(rehash).costs(counts=[40]).exit(after=50 * MS)
    thread.enter(read).wait(20 * MS).costs(off_cpu=20 * MS).exit(after=20 * MS).exit()
    page = browser.open(export(synthetic.merge(work, run)), "functions&select=request")
    assert page.texts(".inside")[:3] == [
        "50.0 ms in rehash",
        "20.0 ms blocked in read",
        "cpu 50.0 ms · page-faults 40",
    ]
    assert "p99.9" in page.text("#details")
    costs = selfs(page.choose("Part", "slowest of request"))
    assert {name: cost for name, cost in costs.items() if cost != "0"} == {
        "rehash": "50.0 ms",
        "read": "20.0 ms",
    }


def test_the_inverted_graph_and_modules(browser, work):
    run = synthetic.Run()
    thread = run.thread()
    main = thread.function("main", calls=1, cpu=10 * MS)
    for name, cpu in [("load", 20), ("save", 40)]:
        thread.call("read", thread.function(name, main, calls=1, cpu=15 * MS), calls=1, cpu=cpu * MS)
    recording = synthetic.merge(work, run)
    page = browser.open(export(recording)).choose("Graph", "inverted")
    assert page.press("DOWN").text(".status").startswith("read · self 60.0 ms (60.0%)")
    assert page.press("DOWN").text(".status").startswith("save · leads to read 40.0 ms")
    assert (
        page.choose("Graph", "modules").press("DOWN").text(".status")
        == "app · total 100 ms (100%) · self 40.0 ms (40.0%)"
    )
    modules = json.loads(must([PMCB, "report", "--json", "--by", "module", recording]))["modules"]
    assert sorted(module["self"]["wall"] for module in modules) == [40 * MS, 60 * MS]
    assert [row["Self"] for row in page.click("#tab-modules").table()] == ["60.0 ms", "40.0 ms"]


def test_tiers_and_counts_that_are_not_known(browser, work):
    run = synthetic.Run()
    thread = run.thread()
    main = thread.function("main", calls=1, cpu=MS)
    thread.function("hot", main, calls=10, cpu=3 * MS)
    thread.add(synthetic.COUNTED, "hot", calls=990)
    thread.add(synthetic.SAMPLE, "plain", main, cpu=2 * MS)
    thread.add(synthetic.DECLINED, "plain", thread.add(synthetic.REASON, "it is too short"))
    page = browser.open(export(synthetic.merge(work, run)), "functions&select=hot")
    rows = [(row["Function"], row["Tier"], row["Calls"]) for row in page.table()]
    assert rows == [("hot", "counted", "1,000"), ("plain", "sampled", "–"), ("main", "measured", "1")]
    assert page.texts("#callers .bar") == [["main", "", "3.00 ms"]]
    status = page.press("1").text(".status")
    assert "tier counted" in status and "calls" not in status
    assert "could not be hooked: it is too short" in page.press("RIGHT").text("#details")
    assert page.click("#tab-recording").texts("#declined tbody tr") == [["plain", "app", "it is too short"]]


def test_lines_and_inlined_frames_are_the_terminals(browser, work):
    source = """
        static volatile long sink;
        static inline void stir(long i) { sink += i * sink; }
        int main(void) { for (long i = 0; i < 30000000; i++) stir(i); }
    """
    recording = record(work, compile_program(source, hooks=None)).path
    costliest = max(report(recording, "--lines")["lines"], key=lambda line: line["self"]["cpu"])
    page = browser.open(export(recording, "--event", "cpu"), "lines")
    assert page.table()[0]["Line"] == f"prog.c:{costliest['line']}"
    assert page.press("DOWN").texts("#lines .bar")[0][0] == f"prog.c:{costliest['line']}"
    assert "stir" not in selfs(page.press("2"))
    assert "stir" in selfs(page.choose("Frames", "with inlined"))
    assert "Seen in samples" in page.press("3", "/", "main", "ENTER").text(".status"), "the flame chart"


def test_runtime_and_kernel_frames_are_the_terminals(browser, work):
    source = """
        #include <string.h>
        #include <sys/random.h>
        static char buffer[1 << 20];
        __attribute__((noipa)) void clear(int byte) { memset(buffer, byte, sizeof buffer); }
        __attribute__((noipa)) void fill(void) { getrandom(buffer, sizeof buffer, 0); }
        int main(void) { for (int i = 0; i < 3000; i++) { clear(i); if (i % 100 == 0) fill(); } }
    """
    recording = record(work, compile_program(source)).path
    page = browser.open(export(recording, "--event", "cpu"), "functions&select=clear")
    assert page.text("#details h2") == "clear" and page.texts("#callees .bar") == []
    assert "memset" in page.choose("Frames", "runtime apart").texts("#callees .bar")[0][0]

    in_range = report(recording, "--kernel-frames", "--time", "0..100")["functions"]
    wanted = {f["name"] for f in in_range if f["module"] == "[kernel]" and f["self"]["cpu"]}
    if not wanted:
        pytest.skip("this user may not sample the kernel")
    page.open(recording.with_suffix(".html"), "functions&frames=kernel&time=0..100")
    assert {
        row["Function"] for row in page.table() if row["Module"] == "[kernel]" and row["Self"] != "0"
    } == wanted


def test_a_wait_names_its_lock_and_who_held_it(browser, work):
    source = """
        #include <pthread.h>
        #include <unistd.h>
        pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
        void *reader(void *none) { pthread_mutex_lock(&ledger); return none; }
        __attribute__((noipa)) void compact(pthread_t *thread) {
            pthread_mutex_lock(&ledger);
            pthread_create(thread, 0, reader, 0);
            while (*(volatile int *)&ledger != 2) usleep(1000); /* until glibc notes a waiter */
            usleep(100000);
            pthread_mutex_unlock(&ledger);
        }
        int main(void) { pthread_t thread; compact(&thread); pthread_join(thread, 0); }
    """
    page = browser.open(export(record(work, compile_program(source)).path), "waits&search=ledger")
    assert re.fullmatch(r".*s for ledger, held by .*compact ← main", page.text(".object"))
