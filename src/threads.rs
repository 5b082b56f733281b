//! Work on several threads.
//!
//! Each thread costs memory, for its heap and for the buffers that its largest function has grown. So the caller is one
//! of the threads, and each keeps its state from the first item to the last. The others are gone when the work is done.
//! One that lingered could end up the last thread of a program that the JIT runs, and exit in that program's place.

use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::{Error, ErrorKind, Result};

/// The results of `work` for all items, in their order. Each thread takes the next item whenever it is free.
pub(crate) fn map<Item: Send, State, Outcome: Send>(
    threads: usize,
    items: impl ExactSizeIterator<Item = Item> + Send,
    new_state: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, Item) -> Outcome + Sync,
) -> Result<impl Iterator<Item = Outcome>> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let mut outcomes: Vec<Option<Outcome>> = (0..items.len()).map(|_| None).collect();
    let queue = Mutex::new(items.zip(&mut outcomes));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    with_helpers(helpers, &|| {
        let mut state = new_state();
        while let Some((item, outcome)) = next() {
            *outcome = Some(work(&mut state, item));
        }
    })?;
    drop(queue);
    Ok(outcomes.into_iter().flatten())
}

/// Runs `work` here and on so many new threads.
fn with_helpers(count: usize, work: &(dyn Fn() + Sync)) -> Result<()> {
    thread::scope(|scope| {
        let helpers: Vec<_> = (0..count).map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        work();
        // A scope waits only until its threads have done their work, and `join` until they have ended.
        let mut outcome = Ok(());
        for helper in helpers {
            match helper {
                Ok(helper) => helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => outcome = Err(Error::new(ErrorKind::System, format!("cannot start threads: {error}"))),
            }
        }
        outcome
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn all_threads_work_at_once_and_outcomes_keep_their_order() {
        let states = AtomicUsize::new(0);
        let all_have_an_item = Barrier::new(3);
        let new_state = || _ = states.fetch_add(1, Ordering::Relaxed);
        let square = |_: &mut (), item: u32| {
            if item < 3 {
                all_have_an_item.wait();
            }
            item * item
        };
        assert!(super::map(3, 0..100, new_state, square).unwrap().eq((0..100).map(|item| item * item)));
        assert_eq!(states.into_inner(), 3);
    }
}
