//! The names that units share.
//!
//! The address of an exported function is a stub that jumps through a word, so it stays the same when the function is
//! defined, redefined or freed. A name lasts while some unit defines it or refers to it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::memory::{self, Space, page};
use super::plan::Segment;
use crate::Result;
use crate::ir::Signature;
use crate::ir::hash::Map;
use crate::output::host::{Host, STUB_BYTES};

/// Where a symbol is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Location {
    At(usize),
    /// The two words that find a thread-local variable.
    PerThread([usize; 2]),
}

pub(super) struct Definition {
    pub unit: u64,
    pub location: Location,
    pub weak: bool,
}

#[derive(Default)]
pub(super) struct Name {
    holders: usize,
    /// Only a function has one.
    pub stub: Option<Stub>,
    pub signature: Option<Arc<Signature>>,
    pub definition: Option<Definition>,
    /// The unit and the code of each weak function that gave way. One takes over when the definition is freed.
    pub standbys: Vec<(u64, usize)>,
}

impl Name {
    pub fn location(&self) -> Option<Location> {
        self.stub.map(|stub| Location::At(stub.0)).or(self.definition.as_ref().map(|definition| definition.location))
    }
}

/// The address of a stub. Its word is one page further on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Stub(pub usize);

impl Stub {
    /// Makes the stub jump to `target`, or trap.
    pub fn aim(self, target: Option<usize>, host: &dyn Host) {
        self.word().store(target.unwrap_or(self.0 + host.stub_trap()), Ordering::Release);
    }

    fn word(&self) -> &AtomicUsize {
        // SAFETY: stubs and their words last as long as the JIT, and Rust reaches the word in no other way.
        unsafe { AtomicUsize::from_ptr((self.0 + page()) as *mut usize) }
    }
}

#[derive(Default)]
pub(super) struct Names {
    table: Map<Box<[u8]>, Name>,
    spare_stubs: Vec<Stub>,
}

impl Names {
    pub fn get(&self, name: &[u8]) -> Option<&Name> {
        self.table.get(name)
    }

    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut Name> {
        self.table.get_mut(name)
    }

    /// Keeps a name, which may be new, until the matching [`Names::release`].
    pub fn hold(&mut self, name: &[u8]) -> &mut Name {
        let name = self.table.entry(name.into()).or_default();
        name.holders += 1;
        name
    }

    /// Drops a unit's hold on a name, and its definition if that is the current one.
    pub fn release(&mut self, text: &[u8], unit: u64, pages: &Range<usize>, host: &dyn Host) {
        let Some(name) = self.table.get_mut(text) else { return };
        name.standbys.retain(|&(own, _)| own != unit);
        if name.definition.take_if(|definition| definition.unit == unit).is_some() {
            let heir = name.standbys.pop();
            name.definition = heir.map(|(unit, code)| Definition { unit, location: Location::At(code), weak: true });
            name.stub.into_iter().for_each(|stub| stub.aim(heir.map(|(_, code)| code), host));
        } else if let Some(stub) = name.stub.filter(|stub| pages.contains(&stub.word().load(Ordering::Relaxed))) {
            // An indirect function has replaced this unit's, and is not resolved yet.
            stub.aim(None, host);
        }
        name.holders -= 1;
        if name.holders == 0 {
            self.spare_stubs.extend(name.stub);
            self.table.remove(text);
        }
    }

    /// A stub that traps.
    pub fn new_stub(&mut self, space: &mut Space, host: &dyn Host) -> Result<Stub> {
        if self.spare_stubs.is_empty() {
            let start = space.allocate(Segment::Code, 2 * page(), page())?.start;
            let stubs = (start..start + page()).step_by(STUB_BYTES);
            let code = host.stub(page() as i32).expect("a stub reaches the next page");
            // SAFETY: the pages are new, and writable until the last line.
            unsafe {
                stubs.clone().for_each(|stub| (stub as *mut [u8; STUB_BYTES]).write(code));
                memory::seal(start..start + page(), Segment::Code)?;
            }
            self.spare_stubs.extend(stubs.rev().map(Stub));
        }
        let stub = self.spare_stubs.pop().expect("a page holds many stubs");
        stub.aim(None, host);
        Ok(stub)
    }

    pub fn return_stub(&mut self, stub: Stub) {
        self.spare_stubs.push(stub);
    }
}
