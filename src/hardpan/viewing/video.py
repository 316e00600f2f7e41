"""Video and GIF files. PyAV brings its own FFmpeg, so the machine needs none."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from hardpan.errors import HardpanError, import_extra
from hardpan.storage.atomic import replacing
from hardpan.viewing import H264_SUFFIX, PLAIN_SUFFIX, VP9_SUFFIX
from hardpan.viewing.canvas import Image
from hardpan.viewing.frames import Film
from hardpan.viewing.trajectory import read_trajectory

_HOLD_SECONDS = 1.0  # for which the last frame stays, so that the outcome can be read
_GIF_COLOURS = 192


@dataclass(frozen=True)
class Encoding:
    suffix: str
    container: str
    codec: str
    options: Mapping[str, str]

    def path(self, stem: Path) -> Path:
        return stem.with_name(stem.name + self.suffix)


# Every browser plays at least one of the two variants.
H264 = Encoding(H264_SUFFIX, "mp4", "libx264", {"crf": "23", "preset": "veryfast"})
VP9 = Encoding(VP9_SUFFIX, "webm", "libvpx-vp9", {"crf": "34", "b": "0", "deadline": "realtime", "cpu-used": "8"})
QUICK = Encoding(PLAIN_SUFFIX, "mp4", "libx264", {"crf": "26", "preset": "ultrafast"})


def require_encoder() -> None:
    """Refuse before any simulating if the videos could not be written afterwards."""
    import_extra("av", "video")


def write_videos(
    film: Film, stem: Path, encodings: tuple[Encoding, ...] = (H264,), *, fps: int = 20, threads: int = 1
) -> list[Path]:
    """Film in real time. Each frame is drawn once and given to every encoder."""
    av = import_extra("av", "video")
    height, width, _ = film.at_time(0).shape
    with ExitStack() as stack:
        outputs = []
        for encoding in encodings:
            temporary = stack.enter_context(replacing(encoding.path(stem)))
            # With its index in front, an MP4 plays before it has been read to its end.
            options = {"movflags": "+faststart"} if encoding.container == "mp4" else {}
            # FFmpeg reads a colon in a relative path as the end of a protocol's name.
            container = stack.enter_context(av.open(str(temporary.absolute()), "w", encoding.container, options))
            stream = container.add_stream(encoding.codec, fps, dict(encoding.options))
            stream.width, stream.height, stream.pix_fmt, stream.thread_count = width, height, "yuv420p", threads
            # Untagged HD video is taken for BT.709, and the conversion below is BT.601.
            stream.codec_context.colorspace = 6
            outputs.append((container, stream))
        moving = math.ceil(film.duration * fps) + 1
        for number in range(moving + round(_HOLD_SECONDS * fps)):
            if number < moving:
                frame = av.VideoFrame.from_ndarray(film.at_time(number / fps), "rgb24").reformat(format="yuv420p")
            frame.pts = number
            for container, stream in outputs:
                container.mux(stream.encode(frame))
        for container, stream in outputs:
            container.mux(stream.encode())
    return [encoding.path(stem) for encoding in encodings]


def write_gif(film: Film, path: Path, *, fps: int = 10) -> None:
    """A looping GIF in real time."""
    hundredths = max(round(100 / fps), 2)
    times = np.append(np.arange(0, film.duration, hundredths / 100), film.duration)
    sample = np.vstack([film.at_time(share * film.duration) for share in (0.4, 1)])
    save_gif((film.at_time(time) for time in times), sample, path, hundredths)


def save_gif(frames: Iterable[Image], sample: Image, path: Path, hundredths: int) -> None:
    """It stays small because all frames share the colours of `sample`, and are not dithered."""
    colours = _palette(Pillow.fromarray(sample))
    first, *rest = (Pillow.fromarray(frame).quantize(palette=colours, dither=Pillow.Dither.NONE) for frame in frames)
    durations = [10 * hundredths] * len(rest) + [round(1000 * _HOLD_SECONDS)]
    with replacing(path) as temporary:
        first.save(temporary, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _palette(sample: Pillow.Image) -> Pillow.Image:
    """The colours of large areas exactly, and a spread of others for the soft edges of lines and letters."""
    # Whole numbers sort many times faster than rows of three.
    packed, counts = np.unique(np.asarray(sample.convert("RGBA")).view(np.uint32), return_counts=True)
    spread = sample.quantize(_GIF_COLOURS // 2, Pillow.Quantize.MAXCOVERAGE)
    commonest = packed[np.argsort(-counts)[: _GIF_COLOURS // 2]].view(np.uint8).reshape(-1, 4)[:, :3]
    spread.putpalette([*commonest.ravel().tolist(), *(spread.getpalette() or ())][: 3 * _GIF_COLOURS])
    return spread


@dataclass(frozen=True)
class Job:
    trajectory: Path
    stem: Path
    encodings: tuple[Encoding, ...]
    debug: bool
    width: int
    fps: int
    threads: int


def encode_all(jobs: Sequence[Job], workers: int) -> Iterator[list[Path] | HardpanError]:
    """Each job's files in turn, or its error: one that fails does not stop the others."""
    if min(workers, len(jobs)) <= 1:
        yield from map(_encode, jobs)
        return
    # A forked worker would inherit the simulator's threads and CUDA context. A spawned one never imports them.
    pool = ProcessPoolExecutor(min(workers, len(jobs)), mp_context=get_context("spawn"))
    try:
        yield from pool.map(_encode, jobs)
    except BrokenExecutor as error:
        raise HardpanError("An encoder was killed, perhaps for memory. Run again with fewer workers=.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _encode(job: Job) -> list[Path] | HardpanError:
    try:
        film = Film(read_trajectory(job.trajectory), debug=job.debug, width=job.width)
        return write_videos(film, job.stem, job.encodings, fps=job.fps, threads=job.threads)
    except HardpanError as error:
        return error
