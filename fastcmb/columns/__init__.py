"""From any table to Arrow; what a column means (`ColumnSpec`); columns to bins (`Binner`)."""
