from lightning_modules.sections import Section


def sections(module: object) -> list[Section]:
    return []
