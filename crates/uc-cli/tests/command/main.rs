//! `ucp`, run as a user would run it.

mod calls;
mod catalog;
mod changes;
mod collations;
mod columnar;
mod csv;
mod endings;
mod files;
mod json_lines;
mod sql;
mod support;
