import io
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from hardpan.viewing import palette
from hardpan.viewing.viewer import Viewer
from tests.builders.browser import PATIENCE_MS, chromium, opened
from tests.builders.posed_dig import POKE, posed_dig

pytestmark = pytest.mark.slow

LABEL = "<img src=x onerror=alert(1)>"


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's table of sockets")
def test_the_viewer_listens_on_loopback_only():
    with Viewer(posed_dig(), port=0) as viewer:
        tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
        port = f":{urlsplit(viewer.url).port:04X}"

    sockets = [line.split() for table in tables for line in table.splitlines()]
    listening = "0A"
    assert [own for _, own, _, state, *_ in sockets if own.endswith(port) and state == listening] == [f"0100007F{port}"]


def test_the_bucket_in_the_scene_reaches_the_edge_and_the_cabin_turns():
    turning = posed_dig("m445_excavation_shared_turn_w_cabin")

    with Viewer(turning, posed_dig(), port=0, debug=True) as viewer:
        scene = viewer.scenes[0]
        assert scene.turning.wxyz == pytest.approx((np.cos(0.2), 0, 0, np.sin(0.2)))
        for step in range(25):
            viewer.time.value = 0.15 * step
            bucket = next(node for mount, node in scene.parts if mount == "bucket")
            pitch = 2 * np.arctan2(bucket.wxyz[2], bucket.wxyz[0])
            edge = bucket.position[[0, 2]] + 1.42 * np.array([np.cos(pitch), -np.sin(pitch)])
            assert edge == pytest.approx(turning["edge"][step], abs=1e-4)


def test_tracks_stay_along_the_strip_while_the_house_turns_and_the_camera_follows_the_size():
    turning = posed_dig("m445_excavation_shared_turn_w_cabin", overrides=["machine=mini_2t"])

    with Viewer(turning, port=0) as viewer:
        turns = {mount: "/turning/" in node.name for mount, node in viewer.scenes[0].parts}
        distance = np.linalg.norm(viewer.server.initial_camera.position)

    assert [mount for mount in turns if not turns[mount]] == ["chassis"] and "telescope" not in turns
    assert 1 < distance / turning.setting.machine.arm_length < 2


def test_the_soil_hides_neither_the_arrows_nor_the_sides_of_the_strip():
    turning = posed_dig("m445_excavation_shared_turn_w_cabin")
    terrain, deepest = turning.terrain, int(turning["edge"][:, 1].argmin())
    assert turning["edge"][deepest, 1] < terrain.ground.min()

    with Viewer(turning, port=0, debug=True) as viewer:
        viewer.time.value = 0.15 * deepest
        nodes = viewer.scenes[0]._nodes
        for name in ("turning/debug/soil force", "turning/debug/edge speed"):
            assert nodes[name].points[0, 0, 2] > terrain.ground.max()
        _, leftward, up = nodes["strip"].points.reshape(-1, 3).T
        half_width = turning.setting.machine.bucket.width / 2  # the posed target is one bucket wide
        assert np.unique(leftward) == pytest.approx([-half_width, half_width], abs=1e-5)
        assert up.min() > terrain.ground.min()


def test_a_task_that_is_no_scoop_reads_out_its_own_outcome_and_no_gates():
    with Viewer(posed_dig(outcome="poked", overrides=POKE), port=0, debug=True) as viewer:
        viewer.time.value = viewer.time.max

        assert "poked" in viewer._readout.content
        assert "gate" not in viewer._readout.content and "fill" not in viewer._readout.content
        assert "turning/debug/curl" not in viewer.scenes[0]._nodes


def scene_once(page, settled):
    """The 3-D canvas, once it passes a test. Software WebGL takes its time."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while time.monotonic() < deadline:
        shot = page.screenshot(clip={"x": 0, "y": 170, "width": 400, "height": 330})
        image = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)
        if settled(image):
            return image
    pytest.fail("the scene never showed what was expected")


def yellow(image):
    red, green, blue = np.moveaxis(image, -1, 0)
    return (red - blue > 110) & (green - blue > 70)


@pytest.fixture(scope="module")
def watched():
    with Viewer(posed_dig(policy=LABEL), port=0) as viewer, chromium() as browser:
        # Without a GPU, shadows at full resolution take seconds for each frame.
        viewer.server.scene.configure_default_lights(cast_shadow=False)
        with opened(browser, f"{viewer.url}/?fixedDpr=0.5", viewport={"width": 820, "height": 500}) as page:
            yield viewer, page


@pytest.mark.browser
def test_in_a_browser_the_machine_shows_and_the_controls_work(watched):
    viewer, page = watched
    viewer.time.value = 0.0
    expect(page.get_by_text(LABEL, exact=True)).to_be_visible()
    start = scene_once(page, lambda image: yellow(image).sum() > 1000)

    page.get_by_role("slider").press("End")
    page.get_by_label("Overlays").check()
    page.get_by_label("Soil wireframe").check()

    expect(page.get_by_text("desired_full")).to_be_visible()
    expect(page.get_by_text("curl gate")).to_be_visible()
    scene_once(page, lambda image: (yellow(image) != yellow(start)).sum() > 200)
    assert viewer.wireframe.value


@pytest.mark.browser
def test_the_tab_is_titled_after_the_policy_and_hardpan(watched):
    expect(watched[1]).to_have_title(f"{LABEL} · Hardpan")


@pytest.mark.browser
@pytest.mark.parametrize("seconds", [1.0, 2.5])
def test_each_chart_draws_a_cursor_at_the_present_time(watched, seconds):
    viewer, page = watched
    viewer.time.value = seconds

    inked = """([seconds, ink]) => Object.values(window.__viserTestpoints?.uplots ?? {}).filter(({ chart }) => {
        const x = Math.floor(chart.valToPos(seconds, "x", true)), y = chart.bbox.top + 3;
        const pixels = chart.ctx.getImageData(x - 1, y, 3, 1).data;
        return [0, 4, 8].some((at) => ink.every((part, place) => Math.abs(pixels[at + place] - part) < 20));
    }).length === 3"""
    page.wait_for_function(inked, arg=[seconds, palette.rgb(palette.INK)], polling=200)


@pytest.mark.browser
def test_play_holds_at_the_outcome_and_starts_over_when_ticked_again(watched, monkeypatch):
    viewer, page = watched
    viewer.time.value, done, started_over = viewer.time.max - 0.3, threading.Event(), threading.Event()
    viewer.time.on_update(lambda _: viewer.time.value == 0 and started_over.set())
    expect(page.get_by_text("under way")).to_be_visible()

    def sleep(seconds):
        if done.wait(seconds):
            raise KeyboardInterrupt

    monkeypatch.setattr("hardpan.viewing.viewer.time", SimpleNamespace(sleep=sleep, monotonic=time.monotonic))
    serving = threading.Thread(target=viewer.serve)
    serving.start()
    try:
        page.get_by_label("Play").click()
        expect(page.get_by_text("desired_full")).to_be_visible()
        expect(page.get_by_label("Play")).not_to_be_checked()
        assert not started_over.is_set() and viewer.time.value == viewer.time.max
        page.get_by_label("Play").click()
        assert started_over.wait(PATIENCE_MS / 1000)
    finally:
        done.set()
        serving.join()
