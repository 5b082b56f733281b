//! A progress bar, for compilations that keep someone waiting.

use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use chainsel::Options;
use indicatif::ProgressBar;

const PATIENCE: Duration = Duration::from_secs(1);

/// Clears the bar when it is dropped.
#[derive(Default)]
pub struct Progress(Arc<OnceLock<ProgressBar>>);

impl Progress {
    pub fn watch(&self, options: Options) -> Options {
        if !std::io::stderr().is_terminal() {
            return options;
        }
        let (bar, start) = (self.0.clone(), Instant::now());
        options.on_progress(move |done, all| {
            if start.elapsed() > PATIENCE {
                bar.get_or_init(|| ProgressBar::new(all as u64)).set_position(done as u64);
            }
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.get().into_iter().for_each(ProgressBar::finish_and_clear);
    }
}
