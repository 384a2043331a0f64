//! Read, write and maintain Delta Lake tables in Unity Catalog with Polars.
