"""Tables, images, sequences and targets to arrays, and back."""

from ._array_encoder import ArrayEncoder
from ._arrays import (
    LazyRows,
    convert_to_array,
    convert_to_finite_array,
    count_axes,
    is_dataset,
    take_rows,
)
from ._drift import check_validation_scale, report_drift
from ._format_2 import upgrade_encoder_fields
from ._rows import (
    Encoded,
    EncodedData,
    Encoder,
    Floats,
    Indices,
    LazyData,
    estimate_row_size,
    fetch_compact_rows,
    materialize_if_small,
    sample_indices,
    split_compact_chunks,
    split_into_chunks,
)
from ._targets import (
    TargetSchema,
    align_targets,
    check_complete,
    check_weights,
    find_classes,
    infer_target_schema,
    read_labels,
    read_values,
    read_weights,
)
from .images._decoding import LazyImageArray, get_image_items
from .images._directory import load_image_folder
from .images._encoder import ImageEncoder
from .images._previews import create_previews
from .sequences._encoder import SequenceEncoder
from .sequences._sequences import Sequences, convert_to_sequences
from .table_encoder import TableEncoder
from .tabular._encoding import OneHotTableEncoding, TableEncoding
from .tabular._frames import convert_to_table, validate_columns
from .tabular._schema import parse_categories, parse_column, report_identifier_leakage

__all__ = [
    "ArrayEncoder",
    "Encoded",
    "EncodedData",
    "Encoder",
    "Floats",
    "ImageEncoder",
    "Indices",
    "LazyData",
    "LazyImageArray",
    "LazyRows",
    "OneHotTableEncoding",
    "SequenceEncoder",
    "Sequences",
    "TableEncoder",
    "TableEncoding",
    "TargetSchema",
    "align_targets",
    "check_complete",
    "check_validation_scale",
    "check_weights",
    "convert_to_array",
    "convert_to_finite_array",
    "convert_to_sequences",
    "convert_to_table",
    "count_axes",
    "create_previews",
    "estimate_row_size",
    "fetch_compact_rows",
    "find_classes",
    "get_image_items",
    "infer_target_schema",
    "is_dataset",
    "load_image_folder",
    "materialize_if_small",
    "parse_categories",
    "parse_column",
    "read_labels",
    "read_values",
    "read_weights",
    "report_drift",
    "report_identifier_leakage",
    "sample_indices",
    "split_compact_chunks",
    "split_into_chunks",
    "take_rows",
    "upgrade_encoder_fields",
    "validate_columns",
]
