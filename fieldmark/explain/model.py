"""The loaded explanation model: explaining photos or folders, with their pictures. torch is imported on first use."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from fieldmark.explain.records import Explanation
from fieldmark.io.errors import InputError, PhotoError, check_count
from fieldmark.io.labelled_photos import photos_in
from fieldmark.io.outputs import check_page
from fieldmark.io.saved import Model, SavedModel
from fieldmark.photos.calls import PICTURE_SIDE, name_of, open_photo

if TYPE_CHECKING:
    from fieldmark.explain.decision import Probabilities
    from fieldmark.explain.pages import ExplanationPage
    from fieldmark.explain.predictor import ExplanationPredictor
    from fieldmark.io.photos import PhotoSource


EVIDENCE = 5  # voters that are listed


class UnreadPhoto(TypedDict):
    image: str | None
    error: str


class ExplanationModel(Model):
    """Says which class a photo shows, why, and why not another."""

    def __init__(self, saved: SavedModel, device: str | None, precision: str | None) -> None:
        from fieldmark.encoders.pretrained import pick_device
        from fieldmark.explain.predictor import ExplanationPredictor

        self._predictor = ExplanationPredictor.load(saved, pick_device(device), precision)

    @property
    def classes(self) -> list[str]:
        """The run's classes, in the order in which a `classifier` gives their probabilities."""
        return list(self._predictor.classes)

    def explain(
        self,
        image: "PhotoSource",
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Explanation:
        """The photo's class, why, and why not another: `why_not`, or else the runner-up.

        `out` gets a picture or a page, and `evidence` is how many voters are listed. With `quick`, no phrase is
        verified or gets an effect. `classifier` is explained in place of the run's own: a Hugging Face name or folder,
        or a function from a list of Pillow images to their probabilities.
        """
        return PhotoExplainer(self._predictor, why_not, evidence, quick, classifier).one(image, out)

    def explain_photos(
        self,
        images: Sequence["PhotoSource"] | str | Path,
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Iterator[Explanation | UnreadPhoto]:
        """As `explain`, for photos and folders of them. One that cannot be read gets only `image` and `error`.

        `out` is a .html page, which is written when the iterator ends, or a folder. That gets index.html if `images`
        has a folder, and otherwise a picture for each photo.
        """
        return PhotoExplainer(self._predictor, why_not, evidence, quick, classifier).many(plan(images, out))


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
class PhotoExplainer:
    """A model, with the options of one call."""

    model: "ExplanationPredictor"
    why_not: str | None
    evidence: int
    quick: bool
    classifier: "str | Path | Probabilities | None"

    def __post_init__(self) -> None:
        check_count(self.evidence, "evidence", least=0)

    def one(self, image: "PhotoSource", out: str | Path | None) -> Explanation:
        from fieldmark.report.render import is_page

        if not (out and is_page(Path(out))):
            return self._explain(image, Path(out) if out else None, None)
        page = self._page(Path(out), Path(name_of(image) or "Explanation").name, 1)
        record = self._explain(image, None, page)
        page.write()
        return record

    def many(self, job: Job) -> Iterator[Explanation | UnreadPhoto]:
        """Each photo's explanation, or the reason why it cannot be read. If stopped, the page has those done."""
        page = self._page(job.page, job.title, len(job.images), job.folders) if job.page else None
        try:
            for image, picture in zip(job.images, job.pictures, strict=True):
                record: Explanation | UnreadPhoto
                try:
                    record = self._explain(image, picture, page)
                except PhotoError as error:
                    record = UnreadPhoto(image=name_of(image), error=str(error))
                    if page:
                        page.errors.append(str(error))
                yield record
        finally:
            if page and page.cards:
                page.write()

    def _explain(self, image: "PhotoSource", picture: Path | None, page: "ExplanationPage | None") -> Explanation:
        photo = open_photo(image, picture)
        record = self.model.explain(photo, self.why_not, quick=self.quick, classifier=self.classifier)
        record["image"], record["evidence"] = name_of(image), record["evidence"][: self.evidence]
        if picture:
            from fieldmark.explain.pages import save_explanation

            save_explanation(picture, self.model, photo, PICTURE_SIDE, record)
        if page:
            page.add(photo, record)
        return record

    def _page(self, path: Path, title: str, photos: int, folders: Sequence[Path] = ()) -> "ExplanationPage":
        from fieldmark.explain.pages import ExplanationPage

        check_page(path)
        path.parent.mkdir(parents=True, exist_ok=True)  # so that a wrong place fails now, and not after the photos
        return ExplanationPage(path, self.model, title, photos, folders)


def _is_folder(image: "PhotoSource") -> bool:
    with suppress(OSError, RuntimeError):  # a name that no file can have is reported as its photo's error
        return bool(name := name_of(image)) and Path(str(name)).expanduser().is_dir()
    return False


def _photos_of(image: "PhotoSource") -> Sequence["PhotoSource"]:
    if not _is_folder(image):
        return [image]
    if photos := photos_in(str(image)):
        return photos
    raise InputError(f"The folder {image} has no photos.")


def _named(images: Sequence["PhotoSource"], folder: Path) -> list[Path]:
    """Photos of one name are numbered."""
    stems = [Path(name_of(image) or "photo").stem for image in images]
    uses = Counter(stem.casefold() for stem in stems)
    names = [f"{stem}-{number}" if uses[stem.casefold()] > 1 else stem for number, stem in enumerate(stems, 1)]
    return [folder / f"{name}-explained.png" for name in names]
