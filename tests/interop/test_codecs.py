"""Files from Hadoop's own codecs: whole, cut short and damaged."""

import random

import pytest
from support import alone, failure, flipped, keyjoin

CODECS = {
    "gz": "GzipCodec",
    "bz2": "BZip2Codec",
    "deflate": "DefaultCodec",
    "snappy": "SnappyCodec",
    "lz4": "Lz4Codec",
}
each_codec = pytest.mark.parametrize("extension", [*CODECS, "zst"])

# Several blocks of Snappy or LZ4 (256 kB each), or of bzip2 at its smallest size (100 kB).
noise = random.Random(1)
TEXT = "id,value\n" + "".join(f"{n},{noise.randbytes(8).hex()} and some text\n" for n in range(20_000))


@pytest.fixture(scope="module")
def compress(spark, tmp_path_factory):
    jvm, path = spark._jvm, tmp_path_factory.mktemp("codecs") / "compressed"
    settings = jvm.org.apache.hadoop.conf.Configuration()
    settings.set("bzip2.compress.blocksize", "1")
    made = {}

    def wrapped(extension, file):
        if extension == "zst":
            # Hadoop's codec needs its native library, which pyspark lacks. Spark's own library stands in.
            return jvm.com.github.luben.zstd.ZstdOutputStream(file).setChecksum(True)
        codec = getattr(jvm.org.apache.hadoop.io.compress, CODECS[extension])()
        codec.setConf(settings)
        return codec.createOutputStream(file)

    def compress(extension, write_size=50_000):
        if (extension, write_size) not in made:
            stream = wrapped(extension, jvm.java.io.FileOutputStream(str(path)))
            for start in range(0, len(TEXT), write_size):
                stream.write(TEXT[start : start + write_size].encode())
            stream.close()
            made[extension, write_size] = path.read_bytes()
        return made[extension, write_size]

    return compress


def saved(tmp_path, extension, data):
    path = tmp_path / f"part-00000.csv.{extension}"
    path.write_bytes(data)
    return path


@each_codec
@pytest.mark.parametrize("write_size", [50_000, len(TEXT)], ids=["many blocks", "one block of many chunks"])
def test_whole(compress, tmp_path, extension, write_size):
    path = saved(tmp_path, extension, compress(extension, write_size))
    assert keyjoin(*alone(path, "id")).splitlines() == TEXT.splitlines()


@each_codec
def test_concatenated(compress, tmp_path, extension):
    path = saved(tmp_path, extension, compress(extension) * 2)
    assert keyjoin(*alone(path, "id"), "--skip", "0").splitlines() == TEXT.splitlines() * 2


@each_codec
@pytest.mark.parametrize("write_size", [50_000, len(TEXT)], ids=["many blocks", "one block of many chunks"])
def test_truncated(compress, tmp_path, extension, write_size):
    data = compress(extension, write_size)
    sizes = [2, 4, 8, 11, len(data) // 3, len(data) // 2, len(data) - 9, len(data) - 5, len(data) - 1]
    if extension in ("snappy", "lz4") and write_size == len(TEXT):
        sizes.append(8 + int.from_bytes(data[4:8]))  # between two chunks
    for size in sizes:
        path = saved(tmp_path, extension, data[:size])
        message = failure(*alone(path, "id"), "-o", tmp_path / "out.csv")
        assert path.name in message, size
        assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("extension", ["gz", "bz2", "deflate", "zst"])
def test_damage_under_a_checksum(compress, tmp_path, extension):
    data = compress(extension)
    for at in [len(data) - 3, len(data) - 20, len(data) // 2, len(data) // 3, 20]:
        path = saved(tmp_path, extension, flipped(data, at))
        assert path.name in failure(*alone(path, "id")), at


@pytest.mark.parametrize("extension", ["snappy", "lz4"])
def test_damaged_block_lengths(compress, tmp_path, extension):
    data = compress(extension)
    for at in range(8):
        path = saved(tmp_path, extension, flipped(data, at))
        assert path.name in failure(*alone(path, "id")), at
