//! From an address to its function and source position, without locks or allocation.
//!
//! A table has a word for each page of the JIT's space, which points at the description of the unit whose code is there.
//! A page that units share has such a word for each of its parts.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use fxhash::FxHashMap;

use super::blocks::{PARTS, is_shared, part};
use super::memory::{Mapping, SPACE_BYTES, page};
use crate::Result;
use crate::ir::{Module, sort_by_key};
use crate::machine::Code;
use crate::output::Sources;
use crate::output::host::{Host, Trap};

/// A place in the source code.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct SourcePosition {
    /// The file's name, as the front end gave it.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 if unknown.
    pub column: u32,
}

/// What is known of an address in compiled code.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CodeAddress<'a> {
    /// The name of the function.
    pub function: &'a str,
    /// The distance from the function's first instruction.
    pub offset: usize,
    /// Where the instruction came from, if the function has source positions.
    pub position: Option<&'a SourcePosition>,
    /// Why the instruction that starts here would fault.
    pub trap: Trap,
    /// The code of the trap or the stack limit, or of the access if that [may fault](crate::builder::Access::may_fault).
    pub code: Option<u8>,
}

pub(super) struct FunctionInfo {
    pub name: Box<str>,
    pub code: Range<usize>,
    positions: Vec<(u32, Option<SourcePosition>)>,
    trap_codes: Vec<(Range<u32>, u8)>,
}

/// A unit's functions, in the order of their addresses.
pub(super) struct Functions(pub Vec<FunctionInfo>);

impl Functions {
    pub fn new(module: &Module, codes: &[Code], address_of: impl Fn(&Code) -> usize) -> Functions {
        let mut sources = Sources::new(&module.metadata);
        let mut files = FxHashMap::default();
        let mut position = |id| {
            let location = sources.location(id).filter(|location| location.line != 0)?;
            let file = location.scope.file;
            let file: &Arc<str> =
                files.entry(file).or_insert_with(|| String::from_utf8_lossy(&sources.file(file).1).into());
            Some(SourcePosition { file: file.clone(), line: location.line, column: location.column })
        };
        let describe = |code: &Code| {
            let start = address_of(code);
            let origins = [(0, code.origin)].into_iter().chain(code.origins.iter().copied());
            let positions = match code.subprogram() {
                Some(_) => {
                    origins.map(|(offset, origin)| (offset, origin.debug.present().and_then(&mut position))).collect()
                }
                None => Vec::new(),
            };
            FunctionInfo {
                name: module.symbols[code.symbol].display_name().into(),
                code: start..start + code.bytes.len(),
                positions,
                trap_codes: code.trap_codes.clone(),
            }
        };
        let mut functions: Vec<_> = codes.iter().map(describe).collect();
        sort_by_key(&mut functions, |function| (function.code.start, function.code.end));
        Functions(functions)
    }

    /// Moves every function by `distance`.
    pub fn shift(&mut self, distance: usize) {
        self.0
            .iter_mut()
            .for_each(|function| function.code = function.code.start + distance..function.code.end + distance);
    }
}

type Word = AtomicPtr<Functions>;

/// Zeros are a page without code.
struct Page {
    whole: Word,
    parts: AtomicPtr<[Word; PARTS]>,
}

pub(super) struct PageTable {
    pages: Mapping,
    space_start: usize,
    /// A page keeps its `parts` when it is freed, since a lookup may be reading them.
    parts: Mutex<Vec<Arc<[Word; PARTS]>>>,
}

impl PageTable {
    pub fn new(space_start: usize) -> Result<PageTable> {
        let pages = Mapping::writable(SPACE_BYTES / page() * size_of::<Page>())?;
        Ok(PageTable { pages, space_start, parts: Mutex::default() })
    }

    fn page(&self, address: usize) -> Option<&Page> {
        let offset = address.checked_sub(self.space_start).filter(|&offset| offset < SPACE_BYTES)?;
        // SAFETY: the mapping has an entry for every page, and is only used atomically.
        Some(unsafe { &*(self.pages.start as *const Page).add(offset / page()) })
    }

    fn word_of_part(&self, address: usize) -> Option<&Word> {
        // SAFETY: the words last as long as the table.
        let parts = unsafe { self.page(address)?.parts.load(Ordering::Acquire).as_ref() }?;
        Some(&parts[address / part() % PARTS])
    }

    /// The caller holds the JIT's lock, and keeps `functions` where it is until it has cleared the block.
    pub fn set(&self, block: Range<usize>, functions: Option<&Functions>) {
        let pointer = functions.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut();
        let store = |word: &Word| word.store(pointer, Ordering::Release);
        if !is_shared(&block) {
            return block.step_by(page()).filter_map(|address| self.page(address)).for_each(|page| store(&page.whole));
        }
        if let Some(page) = self.page(block.start).filter(|page| page.parts.load(Ordering::Relaxed).is_null()) {
            let parts = Arc::new([const { Word::new(std::ptr::null_mut()) }; PARTS]);
            page.parts.store(Arc::as_ptr(&parts).cast_mut(), Ordering::Release);
            self.parts.lock().unwrap_or_else(PoisonError::into_inner).push(parts);
        }
        block.step_by(part()).filter_map(|address| self.word_of_part(address)).for_each(store);
    }

    pub fn find(&self, address: usize, host: &dyn Host) -> Option<CodeAddress<'_>> {
        // SAFETY: whoever frees a unit promises that none of its addresses is being looked up.
        let read = |word: &Word| unsafe { word.load(Ordering::Acquire).as_ref() };
        let functions = &read(&self.page(address)?.whole).or_else(|| read(self.word_of_part(address)?))?.0;
        let function = functions[..functions.partition_point(|function| function.code.start <= address)].last()?;
        let rest = function.code.end.checked_sub(address).filter(|&rest| rest != 0)?;
        let offset = address - function.code.start;
        let before = &function.positions[..function.positions.partition_point(|&(start, _)| start as usize <= offset)];
        let coded = function.trap_codes.partition_point(|(range, _)| range.end as usize <= offset);
        let coded = function.trap_codes.get(coded).filter(|(range, _)| range.start as usize <= offset);
        // SAFETY: the function's code is readable.
        let trap = host.trap(unsafe { std::slice::from_raw_parts(address as *const u8, rest) });
        Some(CodeAddress {
            function: &function.name,
            offset,
            position: before.last().and_then(|(_, position)| position.as_ref()),
            trap,
            code: coded.map(|&(_, code)| code),
        })
    }
}
