"""Columns of made-up values, built a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from string import ascii_uppercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
# Makes a key of each row number.
type Key = Callable[[Ints], pl.Series]

SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹"
GIVEN = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉兰婷雪梅鹏"
CITIES = ["北京", "上海", "广州", "深圳", "成都", "哈尔滨", "石家庄", "乌鲁木齐"]
HAN = sorted(set(SURNAMES + GIVEN + "".join(CITIES)))
FIRST_NAMES = ["al", "eve", "omar", "priya", "hannah", "mohamed", "isabella", "christopher"]
LAST_NAMES = ["li", "kim", "silva", "okafor", "schmidt", "fernandez", "papadopoulos"]
DOMAINS = ["example.com", "example.org", "mail.example.net", "research.university.example", "a.test"]
DAYS = [str(date(2020, 1, 1) + timedelta(days)) for days in range(2000)]


def scaled(rows: int, scale: float) -> int:
    return max(1, round(rows * scale))


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one table."""

    index: Ints
    scale: float
    rng: np.random.Generator

    def ints(self, low: int, high: int) -> Ints:
        return self.rng.integers(low, high, len(self.index))

    def rows_of(self, rows: int, matching: float = 1.0) -> Ints:
        """Random row numbers, of which the share `matching` exist in a table of `rows` at scale 1."""
        return self.ints(0, round(scaled(rows, self.scale) / matching))

    def zipf_rows_of(self, rows: int) -> Ints:
        """Row numbers of which the nth comes up in proportion to 1/n."""
        return (scaled(rows, self.scale) ** self.rng.random(len(self.index))).astype(np.int64) - 1

    def choice(self, words: Sequence[str]) -> pl.Series:
        return pick(words, self.ints(0, len(words)))

    def money(self, below: int) -> pl.Series:
        return text(self.ints(0, below)) + self.choice([f".{cents:02}" for cents in range(100)])

    def mixed_case(self, words: pl.Series) -> pl.Series:
        """Each word as it is, in capitals, or with capital initials."""
        style = pl.Series(self.ints(0, 3))
        return words.zip_with(
            style == 0, words.str.to_uppercase().zip_with(style == 1, words.str.to_titlecase())
        )

    def chinese_names(self) -> pl.Series:
        sometimes = [*GIVEN, *[""] * (3 * len(GIVEN))]
        return self.choice(SURNAMES) + self.choice(GIVEN) + self.choice(sometimes)


def text(numbers: Ints) -> pl.Series:
    return pl.Series(numbers).cast(pl.String)


def pick(words: Sequence[str], numbers: Ints) -> pl.Series:
    return pl.Series(list(words)).gather(numbers % len(words))


# Each key below is a one-to-one function of a row number. So two tables agree on their keys without
# either being held in memory.


def random_keys(rows: Ints) -> pl.Series:
    """Thirteen hex digits with no order or common prefix."""
    bits = rows.astype(np.uint64) + np.uint64(1)
    # Multiplying by an odd number and folding the high half down can both be undone, so no two collide.
    for odd in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xCA5A826395121157):
        bits = (bits * np.uint64(odd)) & np.uint64((1 << 52) - 1)
        bits ^= bits >> np.uint64(26)
    shifts = np.arange(48, -1, -4, dtype=np.uint64)
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[(bits[:, None] >> shifts) & np.uint64(15)]
    return pl.Series(digits.view("S13").ravel()).cast(pl.String)


def emails(rows: Ints) -> pl.Series:
    return pick(FIRST_NAMES, rows) + "." + pick(LAST_NAMES, rows) + text(rows) + "@" + pick(DOMAINS, rows)


def urls(rows: Ints) -> pl.Series:
    """200 bytes, which differ only near the end."""
    return ("https://example.com/" + "catalogue/section/" * 10)[:187] + random_keys(rows)


def accented_names(rows: Ints) -> pl.Series:
    first = ["José", "Zoë", "François", "Søren", "Łukasz", "Nguyễn", "Müge"]
    last = ["Muñoz", "Dvořák", "Björk", "Çelik", "Gonçalves"]
    return pick(first, rows) + " " + pick(last, rows) + " " + text(rows)


def symbols(rows: Ints) -> pl.Series:
    return (
        pick(ascii_uppercase, rows) + pick(ascii_uppercase, rows // 26) + pick(ascii_uppercase, rows // 26**2)
    )


def trading_times(rows: Ints) -> pl.Series:
    """ISO times within one day's trading hours, in no order."""
    microseconds = rows * 2_654_435_761 % 23_400_000_000
    times = np.datetime64("2024-03-01T09:30", "us") + microseconds.astype("timedelta64[us]")
    return pl.Series(times).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f")


def company_names(rows: Ints) -> pl.Series:
    han = [chr(0x4E00 + offset) for offset in range(2000)]
    mixed = rows * 2_654_435_761 % len(han) ** 3
    brand = pick(han, mixed) + pick(han, mixed // len(han)) + pick(han, mixed // len(han) ** 2)
    return pick(CITIES, rows) + brand + pick(["公司", "集团", "有限公司"], rows)
