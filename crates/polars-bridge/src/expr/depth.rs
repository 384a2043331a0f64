//! How deep an expression may nest. What handles one recurses, and must not run out of stack.

use std::ops::ControlFlow;

use delta_ops::{Error, ErrorKind};
use sqlparser::ast::{Expr as Sql, Visit, Visitor};

/// The deepest nesting of an expression. A chain of `and` or of `or` counts as one level.
pub(super) const DEEPEST: usize = 256;
/// Room for a debug build to walk, and to drop, a tree of SQL. Only what is used is touched.
const STACK_BYTES: usize = 64 << 20;

pub(super) fn too_deep() -> Error {
    let message =
        format!("an expression nests deeper than the limit of {DEEPEST} levels; simplify it");
    Error::new(ErrorKind::InvalidInput, message)
}

/// Runs `work` on a stack of its own, since the caller's may be small.
pub(super) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES, work)
}

/// Whether `sql` has more than `levels`. The parser limits brackets, but not `1 + 1 + …`.
pub(super) fn exceeds(sql: &Sql, levels: usize) -> bool {
    sql.visit(&mut LevelsLeft(levels)).is_break()
}

struct LevelsLeft(usize);

impl Visitor for LevelsLeft {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &Sql) -> ControlFlow<()> {
        let Some(left) = self.0.checked_sub(1) else { return ControlFlow::Break(()) };
        self.0 = left;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Sql) -> ControlFlow<()> {
        self.0 += 1;
        ControlFlow::Continue(())
    }
}
