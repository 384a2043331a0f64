//! One binary, so that Polars is linked once, with a module for each behaviour.

mod altering;
mod catalog;
mod changing_rows;
mod conditions;
mod many_writers;
mod monitor;
mod other_writers;
mod padded_text;
mod parquet_files;
mod pitfalls;
mod polars_types;
mod reruns;
mod rewriting;
mod scan_options;
mod shifting_log;
mod sink_options;
mod soak;
mod spark_logs;
mod spark_sql;
mod spellings;
mod staging_folder;
mod stored_values;
mod table_features;
mod upkeep;
mod users_files;
