//! Finding a column or a field by its name, in any letter case.

use uc_facade::polars::prelude::PlIndexSet;

/// Numbers names in the order in which they are first seen.
#[derive(Default)]
pub struct Names(PlIndexSet<String>);

impl Names {
    /// The position of `name`, which is added if it is new.
    pub fn position(&mut self, name: &str) -> usize {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(fold_case(name)).0)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.0.get_index_of(name).or_else(|| self.0.get_index_of(&fold_case(name)))
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self(names.into_iter().map(fold_case).collect())
    }
}

/// The form that is equal for two names when `delta_ops::same_name` holds of them.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    name.chars().flat_map(char::to_lowercase).collect()
}
