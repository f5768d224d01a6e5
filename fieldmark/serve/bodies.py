"""What the requests of every task have in common."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from fieldmark.faq.entries import MAX_CHARACTERS
from fieldmark.serve.settings import TEXT

MOST_VOTERS = 100


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


Text = Annotated[str, Field(min_length=1, max_length=TEXT), AfterValidator(_filled)]
RowText = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS), AfterValidator(_filled)]
OptionalText = Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(str.strip)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")  # a mistyped option must not pass for its default


class GivenRow(Body):
    model_config = ConfigDict(extra="ignore")  # so that a listed row can be sent back as it is


class Asking(Body):
    evidence: int = Field(3, ge=0, le=MOST_VOTERS, description="How many voters are listed")
    words: bool = Field(False, description="Also say which words decided")


class Teaching(Body):
    new_labels: bool = Field(False, description="Take a label or class that the model lacks")
    confirm: bool = Field(False, description="Take only stored rows, and settle a suspect whose label is right")

    @property
    def options(self) -> dict[str, Any]:
        return {"new_labels": self.new_labels, "confirm": self.confirm}
