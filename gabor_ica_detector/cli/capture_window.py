"""The window in which a person marks objects. It uses Tk, since headless OpenCV has no windows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.formats.drawing import draw_anchor, draw_box, draw_caption, label_colour
from gabor_ica_detector.formats.images import encode_image, in_colour
from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array, Point

Save = Callable[[str, Array, list[Annotation]], None]
Marked = tuple[Array, list[Annotation]]

_HELP = "Drag a box round each object. Click to put the last box's anchor."
_CLICK = 5  # pixels on screen: a shorter drag is a click
_INSTEAD = "give --label and --box X0,Y0,X1,Y1 in place of the window"


def mark_frames(
    frames: Iterator[tuple[str, Array]], label: str, save: Save, live: bool
) -> Marked | None:
    """Show frames until they end or the window is closed. Live ones move until one is marked.

    Return the last frame and its marks, if they are to be followed.
    """
    try:
        import tkinter
    except ImportError as error:
        raise DetectorError(
            f"the window needs Tk (python3-tk): install it, or {_INSTEAD}"
        ) from error
    try:
        root = tkinter.Tk()
    except tkinter.TclError as error:
        raise DetectorError(f"there is no display: {_INSTEAD}") from error
    try:
        return _Window(tkinter, root, frames, label, save).run(live)
    finally:
        root.destroy()


class _Window:
    def __init__(
        self, tk: Any, root: Any, frames: Iterator[tuple[str, Array]], label: str, save: Save
    ) -> None:
        self._tk, self._root, self._frames, self._save = tk, root, frames, save
        self._name, self._scale = "", 1.0
        self._pixels: Array = np.zeros((1, 1, 3), np.uint8)
        self._marks: list[Annotation] = []
        self._start: Point | None = None
        self._ended = False
        self._followed: Marked | None = None
        self._error: BaseException | None = None

        bar = tk.Frame(root)
        bar.pack(fill="x")
        tk.Label(bar, text="Label").pack(side="left")
        self._label = tk.Entry(bar)
        self._label.insert(0, label)
        self._label.pack(side="left")
        self._label.focus_set()
        for text, key, action in (
            ("Next (Enter)", "<Return>", self._next),
            ("Undo (Ctrl-Z)", "<Control-z>", self._undo),
            ("Follow (Ctrl-F)", "<Control-f>", self._follow),
            ("Done (Esc)", "<Escape>", self._close),
        ):
            tk.Button(bar, text=text, command=action).pack(side="left")
            root.bind(key, lambda _, action=action: action())
        self._status = tk.Label(root, text=_HELP, anchor="w")
        self._status.pack(fill="x")
        self._canvas = tk.Canvas(root, highlightthickness=0, cursor="crosshair")
        self._canvas.pack(anchor="w")
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        root.protocol("WM_DELETE_WINDOW", self._close)
        root.report_callback_exception = self._fail

    def run(self, live: bool) -> Marked | None:
        """Handle events until the end. What fails in a handler is raised here."""
        self._next()
        if not self._ended:
            self._tick(live)
            self._root.mainloop()
        if self._error:
            raise self._error
        return self._followed

    def _tick(self, live: bool) -> None:
        """Also lets Python see Ctrl-C while Tk waits."""
        if live and not self._marks and self._start is None:
            self._next()
        self._root.after(30, self._tick, live)

    def _fail(self, _kind: type, error: BaseException, _traceback: Any) -> None:
        self._error = error
        self._root.quit()

    def _keep(self) -> None:
        if self._marks:
            self._save(self._name, self._pixels, self._marks)
            self._marks = []

    def _close(self) -> None:
        self._keep()
        self._ended = True
        self._root.quit()

    def _follow(self) -> None:
        if self._marks:
            self._followed = self._pixels, self._marks
            self._close()
        else:
            self._status.configure(text="Drag a box round the object to follow first.")

    def _next(self) -> None:
        self._keep()
        if (frame := next(self._frames, None)) is None:
            self._close()
            return
        self._name, pixels = frame
        self._pixels = in_colour(pixels)
        room = 0.9 * self._root.winfo_screenwidth(), 0.8 * self._root.winfo_screenheight()
        self._scale = min(1.0, room[0] / pixels.shape[1], room[1] / pixels.shape[0])
        self._root.title(f"gabor-ica capture: {self._name}")
        self._show()

    def _undo(self) -> None:
        self._marks = self._marks[:-1]
        self._show()

    def _show(self) -> None:
        scale = self._scale
        picture = cv2.resize(self._pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for mark in self._marks:
            colour, (x0, y0, x1, y1) = label_colour(mark.label), (scale * v for v in mark.box)
            draw_box(picture, (x0, y0, x1, y1), colour)
            draw_caption(picture, mark.label, (x0, y0), colour)
            if mark.anchor:
                draw_anchor(picture, (scale * mark.anchor[0], scale * mark.anchor[1]), colour)
        self._photo = self._tk.PhotoImage(master=self._root, data=encode_image(picture, ".ppm"))
        self._canvas.delete("all")
        self._canvas.configure(width=picture.shape[1], height=picture.shape[0])
        self._canvas.create_image(0, 0, image=self._photo, anchor="nw")

    def _press(self, event: Any) -> None:
        self._start = event.x, event.y

    def _drag(self, event: Any) -> None:
        if self._start:
            self._canvas.delete("band")
            self._canvas.create_rectangle(
                *self._start, event.x, event.y, outline="lime", tags="band"
            )

    def _release(self, event: Any) -> None:
        start, end, self._start = self._start, (event.x, event.y), None
        if start is None:
            return
        corners = np.clip(np.array([start, end]) / self._scale, 0, self._pixels.shape[1::-1])
        (x0, y0), (x1, y1) = np.sort(corners.round(1), axis=0).tolist()
        label, status = self._label.get().strip(), _HELP
        if math.dist(start, end) < _CLICK:
            if self._marks:
                self._marks[-1] = dataclasses.replace(self._marks[-1], anchor=(x0, y0))
        elif not label:
            status = "Type the object's label first."
        elif x0 < x1 and y0 < y1:
            self._marks.append(Annotation(label, (x0, y0, x1, y1)))
        self._status.configure(text=status)
        self._show()
