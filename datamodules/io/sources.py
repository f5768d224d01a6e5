"""The public data sets: where each comes from, and what a person has to fetch by hand."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from datamodules.io.files import write_text
from datamodules.io.tables.text import read_text


class File(NamedTuple):
    url: str
    into: str = ""  # the folder inside the data set's
    md5: str | None = None  # where the publisher gives one
    flatten: bool = False  # drop an archive's own folders
    name: str = ""  # here and on a mirror, if not the one in the URL


class Source(NamedTuple):
    terms: str
    files: tuple[File, ...] = ()
    by_hand: str = ""  # what cannot be fetched, with {folder} for where it goes
    by_hand_makes: tuple[str, ...] = ()  # any one of these shows that it is there
    then: Callable[[Path], None] | None = None


def _first_50_species(folder: Path) -> None:
    """images.txt decides which photos are read."""
    path = folder / "CUB_200_2011" / "images.txt"
    lines = read_text(path).splitlines()  # each like "1 001.Black_footed_Albatross/….jpg"
    kept = [line for line in lines if int(line.split()[1][:3]) <= 50]
    write_text(path, "".join(f"{line}\n" for line in kept))


CUB = Source(
    "Wah et al. 2011, with captions by Reed et al. 2016; for non-commercial research.",
    (
        File(
            "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
            md5="97eceeb196236b17998738112f37df78",
        ),
    ),
    "The captions need a click: download "
    "https://drive.google.com/file/d/0B0ywwgffWnLLZW9uVHNjb2JmNlE/view?resourcekey=0-8y2UVmBHAlG26HafWYNoFQ "
    "and unpack it so that {folder}/text_c10 holds a folder for each species.",
    ("text_c10", "birds/text"),
)
BANKING77 = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data"
SOURCES = {
    "wikiqa": Source(
        "Yang, Yih and Meek 2015; for research only.",
        (
            File(
                "https://download.microsoft.com/download/E/5/f/E5FCFCEE-7005-4814-853D-DAA7C66507E0/WikiQACorpus.zip",
                flatten=True,
            ),
        ),
    ),
    "trecqa": Source(
        "Wang, Smith and Mitamura 2007.",
        by_hand="TrecQA has no official download. Save TRAIN-ALL and the clean dev and test sets, with question, "
        "answer and label columns, as train-all.tsv, dev-clean.tsv and test-clean.tsv in {folder}.",
        by_hand_makes=("train-all.tsv",),
    ),
    "asnq": Source(
        "Garg, Vu and Moschitti 2020.",
        (File("https://d3t7erp6ge410c.cloudfront.net/tanda-aaai-2020/data/asnq.tar", flatten=True),),
    ),
    "intents": Source(
        "BANKING77: Casanueva et al. 2020; CC BY 4.0.",
        tuple(File(f"{BANKING77}/{split}.csv", name=f"banking77_{split}.csv") for split in ("train", "test")),
    ),
    "cub": CUB,
    "cub50": CUB._replace(then=_first_50_species),
    "foil": Source(
        "Shekhar et al. 2017, on COCO by Lin et al. 2014. The photos keep their Flickr licences, and take 20 GB.",
        (
            File("https://www.dropbox.com/s/bsmowpgz43pwkyd/foilv1.0_train_2017.json?dl=1"),
            File("https://www.dropbox.com/s/u4ntgo73szg6yai/foilv1.0_test_2017.json?dl=1"),
            File("http://images.cocodataset.org/zips/train2014.zip", "images"),
            File("http://images.cocodataset.org/zips/val2014.zip", "images"),
        ),
    ),
}
