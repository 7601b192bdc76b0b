"""How a column's values are stored."""

#: The types of fixed width. Each one's code is its position.
STORED_TYPES = (
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"
)  # fmt: skip
INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64 = range(10)
BOOL, STRING, LARGE_STRING, STRING_VIEW, NULL = range(10, 15)
