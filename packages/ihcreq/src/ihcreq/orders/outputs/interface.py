"""What every output does."""

import os
import re
from abc import abstractmethod
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo, field_validator

from ihcreq.orders.policy import Settings, Text
from ihcreq.orders.records import Draft, Identity, Message, Reply

MAX_REPLY_BYTES = 1 << 20


def _placed(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath((info.context or Path.cwd()) / path.expanduser()))


Place = Annotated[Path, AfterValidator(_placed)]
"""A path, relative to the folder given as the validation context."""


class Output(Settings):
    """A route to the laboratory's system. Its fields are the settings of `[output]`."""

    kind: str = ""
    deduplicates: bool = False
    """The laboratory's word that a message which arrives twice makes one order."""
    block_id: Text = "{case}-{block}"

    @field_validator("block_id")
    @classmethod
    def _names_the_block(cls, template: str) -> str:
        if "{block}" not in template or re.search("[{}]", re.sub("{case}|{block}", "", template)):
            raise ValueError("must hold {block}, may hold {case}, and no other braces")
        return template

    def block_of(self, identity: Identity) -> str:
        return self.block_id.format(case=identity.case, block=identity.block)

    @property
    def repeats_are_safe(self) -> bool:
        return self.deduplicates

    @property
    def answers(self) -> bool:
        """Whether the receiver can say what it did. If so, a cancellation that is only `sent` stays in doubt."""
        return True

    @property
    @abstractmethod
    def address(self) -> str:
        """Where messages go. A stored message goes only to the address it was written for."""

    @abstractmethod
    def compose(self, draft: Draft) -> bytes: ...

    @abstractmethod
    def send(self, message: Message) -> Reply:
        """One attempt. A failure is a reply, not an exception."""


def secret(variable: str) -> str:
    return one_line(os.environ.get(variable, ""), f"the environment variable {variable}")


def one_line(text: str, source: str) -> str:
    if not (value := text.strip()) or not value.isprintable():
        raise OSError(f"{source} does not hold one line of text")
    return value
