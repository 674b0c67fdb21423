"""Table files: CSV, TSV, Parquet and Excel in, CSV and Parquet out."""

from feat.data.files.options import ReadOptions
from feat.data.files.reading import TableFile
from feat.data.files.writing import table_writer, write_table

__all__ = ["ReadOptions", "TableFile", "table_writer", "write_table"]
