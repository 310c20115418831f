"""Labels from a COCO file."""

import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from resight.configs import ResightError
from resight.training.examples import Example, as_shares

Side = Annotated[float, Field(ge=0)]


class _Record(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    """Tools write ids as numbers or as text."""


class _Category(_Record):
    id: str
    name: str = Field(min_length=1)


class _Image(_Record):
    id: str
    file_name: str
    width: float = Field(gt=0)
    height: float = Field(gt=0)


class _Annotation(_Record):
    image_id: str
    category_id: str
    bbox: tuple[float, float, Side, Side]
    iscrowd: bool | None = False


class _File(_Record):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, images: Path | None, classes: tuple[str, ...]) -> list[Example]:
    """One example for each image, with the boxes of `classes` or of all. Crowds are left out."""
    file = _parse(path)
    names = {category.id: category.name.strip().casefold() for category in file.categories}
    known = {"image_id": {image.id for image in file.images}, "category_id": names.keys()}
    by_image = defaultdict(list)
    for number, annotation in enumerate(file.annotations):
        for key, ids in known.items():
            if (value := getattr(annotation, key)) not in ids:
                raise ResightError(
                    f"{path}: annotations.{number}.{key} is {value}, which the file does not "
                    "list; add it, or remove the annotation"
                )
        if not annotation.iscrowd and (not classes or names[annotation.category_id] in classes):
            by_image[annotation.image_id].append(annotation)

    examples = []
    for image, picture in zip(file.images, _pictures(path, images, file.images), strict=True):
        found = by_image[image.id]
        places = np.reshape([annotation.bbox for annotation in found], (-1, 4))
        corners = np.hstack([places[:, :2], places[:, :2] + places[:, 2:]])
        boxes, rows = as_shares(corners, (image.width, image.height))
        labels = tuple(names[found[row].category_id] for row in rows)
        examples.append(Example(picture, boxes, labels, (None,) * len(rows)))
    return examples


def _parse(path: Path) -> _File:
    try:
        return _File.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the whole"
        raise ResightError(
            f"{path}: {where}: {problem['msg'].lower()}; "
            "give a COCO file, with images, annotations and categories"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ResightError(f"{path} is not valid JSON ({error}); export it again") from None


def _pictures(path: Path, folder: Path | None, images: list[_Image]) -> list[Path]:
    """Each image's file: by its path or else its bare name, in `folder` or where tools put them."""
    here, split = path.resolve().parent, path.stem.removeprefix("instances_")
    usual = [root / sub for root in (here, here.parent) for sub in ("", "images", "data", split)]
    folders = [folder] if folder else [*usual, here.parent / "images" / split]
    folders = [each for each in folders if each.is_dir()]

    def find(name: str) -> Path:
        written = PureWindowsPath(name)  # which takes either slash
        places = (each / form for form in (written.as_posix(), written.name) for each in folders)
        if picture := next(filter(Path.is_file, places), None):
            return picture
        raise ResightError(
            f"{path} lists {name}, which is not in {folder or here}; "
            "set `images` to the folder of pictures"
        )

    return [find(image.file_name) for image in images]
