"""A loaded model that explains photos or folders, with their pictures. torch is imported on first use."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from fieldmark.explain.explainer import Explainer, Options
from fieldmark.explain.records import Explanation
from fieldmark.io.errors import InputError, PhotoError, check_count
from fieldmark.io.labelled_photos import find_class, photos_in
from fieldmark.io.outputs import check_page
from fieldmark.io.saved import Model
from fieldmark.photos.calls import PICTURE_SIDE, name_of, open_photo

if TYPE_CHECKING:
    from fieldmark.explain.pages import ExplanationPage
    from fieldmark.io.photos import Photo, PhotoSource
    from fieldmark.photos.own_classifier import Probabilities


EVIDENCE = 5  # voters that are listed


class UnreadPhoto(TypedDict):
    image: str | None
    error: str


class ExplanationModel(Model, ABC):
    """Says which class a photo shows, why, and why not another."""

    _device: str | None

    @abstractmethod
    def _explainer(self) -> Explainer:
        """The model as it stands. A later lesson leaves that one as it is."""

    @property
    def classes(self) -> list[str]:
        """The run's classes, in the order in which a `classifier` gives their probabilities."""
        return list(self._explainer().classes)

    def explain(
        self,
        image: "PhotoSource",
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int | Literal["all"] = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Explanation:
        """The photo's class, why, and why not another: `why_not`, or else the runner-up.

        `out` gets a picture or a page, and `evidence` is how many regions and voters are listed. With `quick`, no
        phrase is verified or gets an effect. `classifier` is explained in place of the run's own: a Hugging Face name
        or folder, or a function from a list of Pillow images to their probabilities.
        """
        return self._call(why_not, evidence, quick, classifier).one(image, out)

    def explain_photos(
        self,
        images: Sequence["PhotoSource"] | str | Path,
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int | Literal["all"] = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Iterator[Explanation | UnreadPhoto]:
        """As `explain`, for photos and folders of them. One that cannot be read gets only `image` and `error`.

        `out` is a .html page, which is written when the iterator ends, or a folder. That gets index.html if `images`
        has a folder, and otherwise a picture for each photo.
        """
        return self._call(why_not, evidence, quick, classifier).many(plan(images, out))

    def _call(self, why_not: str | None, evidence: int | Literal["all"], quick: bool, classifier: object) -> "_Call":
        model = self._explainer()
        if evidence != "all":
            check_count(evidence, "evidence", least=0)
        if isinstance(classifier, str | Path):
            from fieldmark.encoders.pretrained import pin

            classifier = load_classifier(*pin(str(classifier)), self._device)
        elif not (classifier is None or callable(classifier)):
            raise InputError("`classifier` is a Hugging Face name or folder, or a function of a list of photos.")
        other = None if why_not is None else find_class(why_not, model.classes)
        return _Call(model, Options(other, None if evidence == "all" else evidence, quick, classifier))


@lru_cache(maxsize=1)
def load_classifier(name: str, revision: str, device: str | None) -> "Probabilities":
    """A pinned Hugging Face image classifier, kept loaded between calls."""
    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.encoders.vision.image_classifier import ImageClassifier

    return ImageClassifier(name, revision, pick_device(device))


class Job(NamedTuple):
    """Photos, and either a picture for each or one page for all."""

    images: Sequence["PhotoSource"]
    pictures: Sequence[Path | None]
    page: Path | None
    title: str
    folders: Sequence[Path] = ()  # those that were given for the page


def plan(images: Sequence["PhotoSource"] | str | Path, out: str | Path | None) -> Job:
    """`out` names a page, the one picture, or a folder: for index.html if a folder was given, else for pictures."""
    from fieldmark.report.pictures import check_picture_name
    from fieldmark.report.render import is_page

    if isinstance(images, str | Path):
        if not _is_folder(images):
            raise InputError("`images` is a folder, or a list of photos and folders.")
        images = [images]
    folders = [Path(str(image)).expanduser() for image in images if _is_folder(image)]
    photos = [photo for image in images for photo in _photos_of(image)]
    title = ", ".join(folder.resolve().name for folder in folders[:3]) or "Explanations"
    none = [None] * len(photos)
    if not out:
        return Job(photos, none, None, title)

    out = Path(out).expanduser()
    if out.is_file() and not out.suffix:
        raise InputError(f"--out {out} is a file, not a folder. Choose another name.")
    if out.is_dir() or not out.suffix:
        return (
            Job(photos, none, out / "index.html", title, folders)
            if folders
            else Job(photos, _named(photos, out), None, title)
        )
    if is_page(out):
        check_page(out)
        return Job(photos, none, out, title, folders)
    if len(photos) > 1:
        raise InputError(f"--out {out} is one picture, and there are {len(photos)} photos. Name a .html or a folder.")
    check_picture_name(out)
    return Job(photos, [out] * len(photos), None, title)


@dataclass(frozen=True)
class _Call:
    """A model, with the options of one call."""

    model: Explainer
    options: Options

    def one(self, image: "PhotoSource", out: str | Path | None) -> Explanation:
        from fieldmark.report.render import is_page

        page = (
            self._page(Path(out), Path(name_of(image) or "Explanation").name, 1) if out and is_page(Path(out)) else None
        )
        (record,) = self._explain([(image, Path(out) if out and not page else None)], page)
        if isinstance(record, PhotoError):
            raise record
        if page:
            page.write()
        return record

    def many(self, job: Job) -> Iterator[Explanation | UnreadPhoto]:
        """Each photo's explanation, or the reason why it cannot be read. If stopped, the page has those done."""
        page = self._page(job.page, job.title, len(job.images), job.folders) if job.page else None
        waiting, size = list(zip(job.images, job.pictures, strict=True)), self.model.photos_at_once
        try:
            for some in (waiting[start : start + size] for start in range(0, len(waiting), size)):
                for (image, _), record in zip(some, self._explain(some, page), strict=True):
                    if isinstance(record, PhotoError) and page:
                        page.errors.append(str(record))
                    yield (
                        UnreadPhoto(image=name_of(image), error=str(record))
                        if isinstance(record, PhotoError)
                        else record
                    )
        finally:
            if page and page.cards:
                page.write()

    def _explain(
        self, some: Sequence[tuple["PhotoSource", Path | None]], page: "ExplanationPage | None"
    ) -> Iterator[Explanation | PhotoError]:
        """Each of `some` is a photo, and where its picture goes."""
        opened = [_opened(image, picture) for image, picture in some]
        records = self.model.explain_each([each for each in opened if not isinstance(each, PhotoError)], self.options)
        for (image, picture), photo in zip(some, opened, strict=True):
            if isinstance(photo, PhotoError):
                yield photo
                continue
            if isinstance(record := next(records), PhotoError):
                record = PhotoError(f"{name_of(image) or 'The image'}: {record}")
            else:
                record["image"] = name_of(image)
                if picture:
                    self.model.save_picture(picture, photo, PICTURE_SIDE, record)
                if page:
                    page.add(photo, record)
            yield record

    def _page(self, path: Path, title: str, photos: int, folders: Sequence[Path] = ()) -> "ExplanationPage":
        from fieldmark.explain.pages import ExplanationPage

        check_page(path)
        path.parent.mkdir(parents=True, exist_ok=True)  # so that a wrong place fails now, and not after the photos
        return ExplanationPage(path, self.model, title, photos, folders)


def _opened(image: "PhotoSource", picture: Path | None) -> "Photo | PhotoError":
    try:
        return open_photo(image, picture)
    except PhotoError as error:
        return error


def _is_folder(image: "PhotoSource") -> bool:
    with suppress(OSError, RuntimeError):  # a name that no file can have is reported as its photo's error
        return bool(name := name_of(image)) and Path(str(name)).expanduser().is_dir()
    return False


def _photos_of(image: "PhotoSource") -> Sequence["PhotoSource"]:
    if not _is_folder(image):
        return [image]
    if photos := photos_in(str(image)):
        return photos
    raise InputError(f"The folder {name_of(image)} has no photos.")


def _named(images: Sequence["PhotoSource"], folder: Path) -> list[Path]:
    """Photos of one name are numbered."""
    stems = [Path(name_of(image) or "photo").stem for image in images]
    uses = Counter(stem.casefold() for stem in stems)
    names = [f"{stem}-{number}" if uses[stem.casefold()] > 1 else stem for number, stem in enumerate(stems, 1)]
    return [folder / f"{name}-explained.png" for name in names]
