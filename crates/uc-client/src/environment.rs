//! Environment variables as a value, so that nothing else reads the process's own.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// Environment variables and a home directory. `Debug` shows neither names nor values.
#[derive(Clone)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    home: Option<PathBuf>,
    data: Option<PathBuf>,
}

impl Environment {
    /// The environment of this process, as it is now.
    pub fn process() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Self { variables, home: dirs::home_dir(), data: dirs::data_dir() }
    }

    /// No variables and no home directory.
    pub fn empty() -> Self {
        Self { variables: BTreeMap::new(), home: None, data: None }
    }

    /// Sets a variable.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Sets the directory that holds `.databrickscfg` and the data directory.
    pub fn with_home(mut self, home: impl Into<PathBuf>) -> Self {
        self.data = Some(self.home.insert(home.into()).join(".local/share"));
        self
    }

    /// A variable's value. One that is empty counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    /// Where programs keep the user's data: `XDG_DATA_HOME`, or else the platform's own place.
    pub fn data_dir(&self) -> Option<&Path> {
        self.get("XDG_DATA_HOME").map(Path::new).or(self.data.as_deref())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(k, v)| (k.as_str(), v.as_str()))
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
