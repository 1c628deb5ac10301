"""Parquet files with page checksums, and with a digest that also covers the headers and footer."""

import hashlib
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rocpaper.errors import InputError

# The footer's metadata holds the SHA-256 digest of the file as it is with this placeholder.
_PLACEHOLDER = b"rocpaper-sha256:" + b"0" * 64
_DIGEST = re.compile(rb"rocpaper-sha256:[0-9a-f]{64}")


def encode_parquet(frame: pd.DataFrame) -> bytes:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    stream = pa.BufferOutputStream()
    with pq.ParquetWriter(stream, table.schema, write_page_checksum=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": _PLACEHOLDER})
    content = stream.getvalue().to_pybytes()
    return content.replace(_PLACEHOLDER, _compute_digest(content))


def read_parquet(path: Path) -> pd.DataFrame:
    """A file of an earlier release has no checksums, and is read without verification."""
    content = path.read_bytes()
    stored = _DIGEST.search(content)
    if stored and stored[0] != _compute_digest(content.replace(stored[0], _PLACEHOLDER)):
        raise InputError(f"{path} is corrupt: its checksum does not match its contents.")
    try:
        return pd.read_parquet(pa.BufferReader(content), page_checksum_verification=True)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path} is corrupt, or is not a Parquet file: {error}") from None


def _compute_digest(content: bytes) -> bytes:
    return b"rocpaper-sha256:" + hashlib.sha256(content).hexdigest().encode()
