"""Realistic inputs for the benchmark and the tests.

The zoo's image models get its photos, prepared as its table of models says. It has no text and no
sound, so captions are drawn on photos, and features are taken from a synthesized voice.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ImageDraw, ImageFont, ImageOps
from PIL.Image import Image
from PIL.Image import open as open_image

from bench.models import Model
from bench.peers import OnnxRuntime
from bench.runtime import Array, Port, Shape, Tensors

Size = tuple[int, int]  # Width and height.
# Takes the zoo's folder, an input, its shape and a count, and makes that many arrays for it.
Source = Callable[[Path, Port, Shape, int], Iterator[Array]]

IMAGENET_MEAN, IMAGENET_STD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def photos(zoo: Path, count: int, dataset: str = "coco_val128") -> list[Path]:
    """Spread evenly over the data set."""
    paths = sorted((zoo / "data" / dataset / "images").iterdir())
    return paths[:: len(paths) // count][:count]


def letterbox(image: Image, size: Size) -> Image:
    return ImageOps.pad(image, size, color=(114, 114, 114))


def stretch(image: Image, size: Size) -> Image:
    return image.resize(size)


def centre(image: Image, size: Size) -> Image:
    """A tracker's template of 128 pixels is the middle half of its search area of 256."""
    return ImageOps.fit(image, size, bleed=0.25 if size[0] == 128 else 0)


def caption(image: Image, size: Size) -> Image:
    image = ImageOps.fit(image, size)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(30)
    for top in range(4, size[1] - 40, 90):
        text = f"Platform {top + np.asarray(image)[top, 0, 0].item()} opens"
        draw.text((6, top), text, "white", font, stroke_width=4, stroke_fill="black")
    return image


@dataclass(frozen=True)
class Photos:
    """(pixel - mean) / std for a float input. An 8-bit input spans the pixels' range."""

    mean: float | Array = 0
    std: float | Array = 1
    fit: Callable[[Image, Size], Image] = ImageOps.fit
    bgr: bool = False
    dataset: str = "coco_val128"

    def __call__(self, zoo: Path, port: Port, shape: Shape, count: int) -> Iterator[Array]:
        return (self.encode(path, port, shape) for path in photos(zoo, count, self.dataset))

    def encode(self, photo: Path, port: Port, shape: Shape) -> Array:
        """A batch of one."""
        planar = shape[3] not in (1, 3)
        channels, height, width = shape[1:] if planar else (shape[3], *shape[1:3])
        image = self.fit(open_image(photo).convert("RGB"), (width, height))
        pixels = np.atleast_3d(np.asarray(image.convert("L") if channels == 1 else image, int))
        pixels = self.normalize(pixels[..., ::-1] if self.bgr else pixels, port)
        return (pixels.transpose(2, 0, 1) if planar else pixels)[None]

    def normalize(self, pixels: Array, port: Port) -> Array:
        if port.dtype.kind == "f":
            return (pixels - self.mean) / self.std
        return pixels - 128 if port.dtype == np.int8 else pixels


YOLO = Photos(std=255, fit=letterbox)


def plain_feed(model: Model, photo: Path | None) -> Tensors:
    """For any model: `photo` for each input that takes RGB images, and seeded noise for others."""
    random = np.random.default_rng(0)
    feed = {}
    for port in model.inputs:
        shape = tuple(n or int(axis == 0) for axis, n in enumerate(port.shape))
        if 0 in shape:
            raise ValueError(f"input '{port.name}' has no fixed shape")
        if photo and len(shape) == 4 and 3 in (shape[1], shape[3]):
            values = np.broadcast_to(YOLO.encode(photo, port, shape), shape)
        else:
            values = YOLO.normalize(random.integers(256, size=shape), port)
        feed[port.name] = np.array(values, port.dtype, order="C")
    return feed


def voice(seed: int, rate: int, seconds: float) -> Array:
    """A vowel with a gliding pitch and three formants, in syllables, over a little noise."""
    random = np.random.default_rng(seed)
    time = np.arange(int(rate * seconds)) / rate
    pitch = random.uniform(90, 220) * (1 + 0.1 * np.sin(2 * np.pi * time))
    harmonics = np.arange(1, 20)[:, None]
    formants = random.uniform([300, 900, 2200], [800, 2000, 3000])
    gains = sum(1 / (1 + ((harmonics * pitch - formant) / 90) ** 2) for formant in formants)
    sound = (gains * np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / rate)).sum(axis=0)
    sound *= np.sin(np.pi * time * random.uniform(1, 4)) ** 2
    return np.asarray(0.3 * sound / np.abs(sound).max() + random.normal(0, 0.003, time.size))


def spectrogram(sound: Array, window: int, hop: int) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(sound, window)[::hop]
    return np.fft.rfft(frames * np.hanning(window))


def mel_bands(spectra: Array, rate: int, count: int, highest: float) -> Array:
    mels = np.log1p(np.linspace(0, rate / 2, spectra.shape[1]) / 700)
    position = mels[:, None] / np.log1p(highest / 700) * (count + 1)
    return np.asarray(spectra @ np.maximum(0, 1 - np.abs(position - np.arange(1, count + 1))))


def quantize(values: Array, port: Port) -> Array:
    limits = np.iinfo(port.dtype)
    return np.clip(np.round(values / port.scale) + port.zero_point, limits.min, limits.max)


def cepstra(zoo: Path, port: Port, shape: Shape, count: int) -> Iterator[Array]:
    """Ten MFCCs for each 20 ms of a second."""
    cosines = np.sqrt(2 / 40) * np.cos(np.pi * np.outer(np.arange(40) + 0.5, range(10)) / 40)
    for seed in range(count):
        bands = mel_bands(abs(spectrogram(voice(seed, 16000, 1), 480, 320)), 16000, 40, 4000)
        yield quantize(np.log(bands) @ cosines, port).reshape(shape)


def log_mels(zoo: Path, port: Port, shape: Shape, count: int) -> Iterator[Array]:
    """Five frames of 128 bands, in decibels."""
    power = abs(spectrogram(voice(0, 16000, 0.16 * count + 0.1), 1024, 512)) ** 2
    decibels = 10 * np.log10(mel_bands(power, 16000, 128, 8000) / 30)
    yield from quantize(decibels[: 5 * count], port).reshape(count, *shape)


def denoiser_frames(zoo: Path, port: Port, shape: Shape, count: int) -> Iterator[Array]:
    """Successive frames of 10 ms: the normalized spectrum, or the levels of its bands."""
    spectra = spectrogram(voice(0, 48000, count / 100 + 0.2), 960, 480)[-count:] / 960
    if shape[-1] == 2:
        low = spectra[:, :96] / np.sqrt(abs(spectra[:, :96]).mean(axis=0))
        features = quantize(np.stack([low.real, low.imag], axis=-1), port)
    else:
        decibels = 10 * np.log10(mel_bands(abs(spectra) ** 2, 48000, 32, 24000))
        features = quantize((decibels - decibels.mean(axis=0)) / 40, port)
    yield from features.reshape(count, *shape)


def detector_outputs(zoo: Path, port: Port, shape: Shape, count: int) -> Iterator[Array]:
    """What YOLOv8 makes of photos, and the settings for its suppression."""
    detector = Model(zoo / "models" / "yolov8n_640_dynquant_uint8.onnx")
    for photo in photos(zoo, count):
        if port.name == "config":
            yield np.array([100, 0.4, 0.2])
        else:
            yield from OnnxRuntime(detector.path, plain_feed(detector, photo), 1).outputs().values()


def feeds(
    zoo: Path, model: Model, source: Source, count: int, shape: Shape | None
) -> list[Tensors]:
    """`count` sets of inputs by name. `shape` binds the open extents, and may hold a batch."""

    def arrays(port: Port) -> Iterator[Array]:
        batch, *rest = shape or (1, *port.shape[1:])
        made = list(source(zoo, port, (1, *rest), count * batch))
        for i in range(count):
            yield np.concatenate(made[i * batch : (i + 1) * batch]).astype(port.dtype, order="C")

    names = [port.name for port in model.inputs]
    return [dict(zip(names, x, strict=True)) for x in zip(*map(arrays, model.inputs), strict=True)]
