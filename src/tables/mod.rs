//! The Parquet tables: their schemas, writers and readers.
