//! A progress bar, for compilations that keep someone waiting.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use chainsel::Options;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const FRAME: Duration = Duration::from_millis(100);

/// Clears the bar when it is dropped. A thread draws it, since one function may take all the time.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// Gives the options back with an observer, if there is a terminal to draw on.
    pub fn start(options: Options) -> (Progress, Options) {
        if !std::io::stderr().is_terminal() {
            return (Progress(None), options);
        }
        let template = ProgressStyle::with_template("{spinner} {elapsed} {wide_bar} {pos}/{len} functions");
        let bar = ProgressBar::hidden().with_style(template.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let (stop, stopped) = mpsc::channel();
        let drawn = bar.clone();
        let draw = move || {
            let goes_on = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on(PATIENCE) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(FRAME) {
                    drawn.tick();
                }
                drawn.finish_and_clear();
            }
        };
        let observer = move |done, all| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        };
        let thread = std::thread::Builder::new().spawn(draw).ok();
        (Progress(thread.map(|thread| (stop, thread))), options.on_progress(observer))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
