//! Progress and warnings, on standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use uc_facade::{block_on, polars};

use super::printable_lines;

/// Work that is over sooner than this shows nothing.
const QUIET_FOR: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// Other crates' events may hold signed URLs and headers, so they are never shown.
const OUR_CRATES: [&str; 5] = ["ucp", "uc_facade", "uc_client", "delta_ops", "polars_bridge"];

/// The spinner on show, which a warning has to step around.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// A spinner on a terminal, until it is dropped.
pub struct Progress {
    rows: Arc<AtomicU64>,
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(doing: &'static str) -> Self {
        let rows = Arc::<AtomicU64>::default();
        let ticker = io::stderr().is_terminal().then(|| {
            let (rows, (stop, stopped)) = (rows.clone(), mpsc::channel());
            (stop, std::thread::spawn(move || tick(doing, &rows, &stopped)))
        });
        Self { rows, ticker }
    }

    /// The count of rows to show, for the work to keep up.
    pub fn rows(&self) -> Arc<AtomicU64> {
        self.rows.clone()
    }

    /// Runs `work`, and then clears the spinner.
    pub fn until<F: Future>(self, work: F) -> F::Output {
        block_on(work)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, ticker)) = self.ticker.take() {
            drop(stop);
            let _ = ticker.join();
        }
    }
}

/// Runs `work` behind a spinner.
pub fn spin<F: Future>(doing: &'static str, work: F) -> F::Output {
    Progress::start(doing).until(work)
}

fn tick(doing: &str, rows: &AtomicU64, stopped: &mpsc::Receiver<()>) {
    let goes_on = |wait| stopped.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout);
    if !goes_on(QUIET_FOR) {
        return;
    }
    let spinner = ProgressBar::new_spinner();
    *shown() = Some(spinner.clone());
    while goes_on(TICK) {
        let seconds = spinner.elapsed().as_secs();
        spinner.set_message(match rows.load(Ordering::Relaxed) {
            0 => format!("{doing} ({seconds} s)"),
            rows => format!("{doing}: {} rows ({seconds} s)", HumanCount(rows)),
        });
        spinner.tick();
    }
    *shown() = None;
    spinner.finish_and_clear();
}

fn shown() -> std::sync::MutexGuard<'static, Option<ProgressBar>> {
    SHOWN.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Shows the library's warnings, and with `-v` its trace.
pub fn log_to_stderr(verbose: u8) {
    let level = match verbose {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(|| Events);
    let lines = match verbose {
        0 => lines.without_time().with_target(false).boxed(),
        _ => lines.with_timer(tracing_subscriber::fmt::time::uptime()).boxed(),
    };
    let ours = Targets::new().with_targets(OUR_CRATES.map(|name| (name, level)));
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
    // Polars' warnings are for programmers, and name functions that a query cannot call.
    polars::error::set_warning_function(|message, _| tracing::debug!("Polars: {message}"));
}

/// Takes one whole event at a time.
struct Events;

impl Write for Events {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = printable_lines(&String::from_utf8_lossy(event));
        let print = || io::stderr().write_all(text.as_bytes());
        // A closed standard error is no reason to stop the work.
        let _ = shown().as_ref().map_or_else(print, |spinner| spinner.suspend(print));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
