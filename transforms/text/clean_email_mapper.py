from typing import ClassVar

from transforms.text._pattern_mapper import PatternMapper


class CleanEmailMapper(PatternMapper):
    """Removes e-mail addresses. As in Data-Juicer, the domain must be in lower case."""

    default_pattern: ClassVar[str] = r"[-+._0-9A-Za-z]+@[-+._0-9a-z]+\.[a-z]+"
