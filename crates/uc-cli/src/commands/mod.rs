//! The commands. Each is its flags, and a `run` that calls the library and prints.

mod alter;
mod browse;
mod change;
mod commit;
mod create;
mod maintain;
mod monitor;
mod read;
mod sql;
mod write;

use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::{Cli, Context};

#[derive(Subcommand)]
pub enum Command {
    Ls(browse::List),
    Create(create::Create),
    Drop(create::Drop),
    Describe(browse::Describe),
    Scan(read::Scan),
    Sql(sql::Sql),
    Write(write::Write),
    Delete(change::Delete),
    Update(change::Update),
    Merge(change::Merge),
    Changes(read::Changes),
    History(read::History),
    Restore(maintain::Restore),
    Optimize(maintain::Optimize),
    Vacuum(maintain::Vacuum),
    Checkpoint(maintain::Checkpoint),
    Alter(alter::Alter),
    Check(monitor::Check),
    Sync(monitor::Sync),
    Profile(monitor::Profile),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(ucp completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether the command's main work is to stream files from this machine.
    pub fn streams_local_files(&self) -> bool {
        matches!(self, Self::Write(command) if command.input.is_local())
    }

    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Ls(command) => command.run(context),
            Self::Create(command) => command.run(context),
            Self::Drop(command) => command.run(context),
            Self::Describe(command) => command.run(context),
            Self::Scan(command) => command.run(context),
            Self::Sql(command) => command.run(context),
            Self::Write(command) => command.run(context),
            Self::Delete(command) => command.run(context),
            Self::Update(command) => command.run(context),
            Self::Merge(command) => command.run(context),
            Self::Changes(command) => command.run(context),
            Self::History(command) => command.run(context),
            Self::Restore(command) => command.run(context),
            Self::Optimize(command) => command.run(context),
            Self::Vacuum(command) => command.run(context),
            Self::Checkpoint(command) => command.run(context),
            Self::Alter(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Sync(command) => command.run(context),
            Self::Profile(command) => command.run(context),
            Self::Completions { shell } => {
                // The generator panics if its writer fails, as a closed pipe does.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "ucp", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }
    }
}

/// Lets a flag that may be absent, or repeated, go in a builder's chain.
trait WithEach: Sized {
    fn with_each<T>(
        self,
        values: impl IntoIterator<Item = T>,
        set: impl FnMut(Self, T) -> Self,
    ) -> Self {
        values.into_iter().fold(self, set)
    }
}

impl<Builder> WithEach for Builder {}
