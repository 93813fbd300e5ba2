"""Rows of data, in and out: CSV, Arrow, Parquet, frames and npz."""
